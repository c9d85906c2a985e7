"""Shapes that the client writes and `Builder` has no word for."""

import copy
import uuid
from datetime import datetime, timedelta

MISSING = "0badc0de-0000-4000-8000-000000000000"


def stamp(b, record, seconds, after):
    moment = datetime.fromisoformat(b.record(after)["timestamp"]) + timedelta(seconds=seconds)
    b.record(record)["timestamp"] = moment.isoformat(timespec="milliseconds")[:-6] + "Z"
    return record


def since(b, first):
    """The uuids from this record to the end of the file."""
    return [line["uuid"] for line in b.lines[b.line_of(first) - 1 :] if "uuid" in line]


def write_again(b, original, **changed):
    record = {**copy.deepcopy(b.record(original)), "parentUuid": b.leaf}
    b.leaf = str(uuid.UUID(int=b._next(), version=4))
    b.add({**record, "uuid": b.leaf, **changed})
    return b.leaf


def mod_compaction(b, *rows):
    """A row is a uuid to keep, or the text of a user row to build. Returns their uuids."""
    metadata = {"trigger": "manual", "preTokens": 12_000}
    fields = {"subtype": "compact_boundary", "content": "Conversation compacted"}
    b.node("system", None, logicalParentUuid=b.leaf, compactMetadata=metadata, **fields)
    known = {line.get("uuid") for line in b.lines}
    return [_kept(b, row) if row in known else b.user(row, rowSource="hook") for row in rows]


def _kept(b, original):
    old_call = b.record(original).get("sourceToolAssistantUUID")
    return write_again(b, original, copyOf=original, parentUuid=old_call or b.leaf)


def replay(b, originals):
    """The history once more under a second root: new uuids, the same message and tool ids."""
    b.leaf = None
    for original in originals:
        write_again(b, original)
        b.lines[-1].pop("sourceToolAssistantUUID", None)
