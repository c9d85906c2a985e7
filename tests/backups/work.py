"""What a user does to a session over some days."""

import uuid
from itertools import count
from pathlib import Path

from tests.support.builder import Builder, encode
from tests.support.cli import REPLACE, cjc, records

_starts = count(10_000, 1000)


def start(home, turns=4):
    return home.install(Builder(str(uuid.uuid4())).turns(turns).data())


def grow(session, label="more"):
    more = Builder(session.stem, start=next(_starts))
    more.leaf = next(r["uuid"] for r in reversed(records(session)) if "uuid" in r)
    more.turns(2, label).pointer()
    with session.open("ab") as file:
        file.writelines(encode(line) + b"\n" for line in more.lines)


def trim(session, *flags):
    """Returns the backup."""
    return Path(cjc("trim", session, "--keep-recent", 0, *REPLACE, *flags)["written"]["backup"])


def fork(session, *flags):
    return Path(cjc("trim", session, "--keep-recent", 0, "--fork", *flags)["written"]["path"])


def snapshot(session):
    return Path(cjc("find", session, "--backup")["backup"])


def restore(session, *flags):
    done = cjc("restore", session, "--confirm-session-closed", *flags)
    return done["backup"] and Path(done["backup"])


def removable(*flags):
    return {Path(backup["path"]) for backup in cjc("clean", *flags)["removable"]}


def recalls(session, *flags):
    return "step001 row 7" in str(cjc("recall", session, "step001 row 7", *flags)["hits"])


def backups_under(folder):
    return set(folder.rglob("*.jsonl.backup*"))
