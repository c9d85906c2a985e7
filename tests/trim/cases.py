"""Sessions and helpers that the trim and recall tests share."""

import base64
import json
import re
import struct

from tests.support.builder import Builder
from tests.support.cli import cjc, records

STUB = re.compile(r"\[trimmed: .*?; cjc recall --anchor (R\d+:L\d+)\]")
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 800, 600) + bytes(range(256)) * 20


def image():
    data = base64.b64encode(PNG).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def started():
    session = Builder()
    session.user("Get going")
    return session


def trimmed(session, folder, *flags):
    """The output's records by uuid, and the report. Nothing is recent unless `flags` say so."""
    source, output = session.write(folder / "in.jsonl"), folder / "out.jsonl"
    report = cjc("trim", source, "--output", output, "--keep-recent", 0, *flags)
    return {record["uuid"]: record for record in records(output) if "uuid" in record}, report


def block(record, index=0):
    return record["message"]["content"][index]


def is_stubbed(record):
    return bool(STUB.search(json.dumps(record)))


def whole(session, anchor, *flags):
    """The text of every page."""
    first = cjc("recall", session, "--anchor", anchor, *flags)
    later = range(2, first["pages"] + 1)
    pages = [
        first,
        *(cjc("recall", session, "--anchor", anchor, "--page", n, *flags) for n in later),
    ]
    return "".join(page["hits"][0]["text"] for page in pages)


def continuing(path, start):
    """A builder whose `append` adds to a session as the client would."""
    nodes = [record for record in records(path) if "uuid" in record]
    session = Builder(nodes[-1]["sessionId"], start)
    session.leaf = nodes[-1]["uuid"]
    return session


def append(session, path):
    session.pointer()
    with path.open("ab") as file:
        file.write(session.data())
