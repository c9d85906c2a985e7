"""The records that we add to a conversation, and the edits that make kept ones fit in.

Ids and times are derived from the source, so that a dry run and the real run give the same bytes.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from .boundary import LINEAGE_KEY, LOGICAL_PARENT, METADATA, PRESERVED_LIST, PRESERVED_SEGMENT
from .parsing import Json, as_object, as_text, encode, parse_line
from .reader import Transcript
from .record import Flag, Record
from .record_types import CONTEXT_USAGE, SYNTHETIC_MODEL
from .spans import DELETE, Edit
from .state import Skill

# The members that a new record takes over from its neighbour.
_COMPACTION_CONTEXT = ("userType", "entrypoint", "cwd", "sessionId", "version", "gitBranch", "slug")
_TURN_CONTEXT = (
    "isSidechain",
    "timestamp",
    "userType",
    "entrypoint",
    "cwd",
    "sessionId",
    "version",
)
_NO_USAGE = (Edit(("message", "usage"), dict.fromkeys((*CONTEXT_USAGE, "output_tokens"), 0)),)


class NewRecord(NamedTuple):
    uuid: str
    data: bytes


def derived_uuids(seed: str, count: int) -> list[str]:
    """Return ids that look random, as the client's do, but depend on the seed alone."""
    derived = (uuid.uuid5(uuid.NAMESPACE_OID, f"{seed}/{index}") for index in range(count))
    return [str(uuid.UUID(int=each.int, version=4)) for each in derived]


@dataclass(frozen=True, slots=True, kw_only=True)
class NewCompaction:
    """A boundary, a summary and some attachments, as the client's own compaction writes them."""

    uuids: list[str]  # One for each of these records, in that order.
    summary: str
    attachments: list[Json]
    last_summarized: Record
    first_kept: Record | None
    kept: list[str]  # The uuids of the older records that the client must still load.
    tokens_before: int
    tokens_after: int
    discovered_tools: list[str]
    lineage: Json  # Our own member of the boundary.
    summary_facts: Json  # Our own member of the summary.

    def lines(self, source: Transcript) -> list[bytes]:
        """Return the records, each the parent of the next."""
        boundary = {
            "type": "system",
            "subtype": "compact_boundary",
            "content": "Conversation compacted",
            "level": "info",
            "isMeta": False,
            LOGICAL_PARENT: self.last_summarized.uuid,
            METADATA: self._metadata(),
        }
        summary = {
            "type": "user",
            "message": {"role": "user", "content": self.summary},
            "isCompactSummary": True,
            "isVisibleInTranscriptOnly": True,
            LINEAGE_KEY: self.summary_facts,
        }
        attachments = [{"type": "attachment", "attachment": each} for each in self.attachments]
        contents: list[Json] = [boundary, summary, *attachments]
        context, parents = self._context(source), [None, *self.uuids[:-1]]
        return [
            encode({"parentUuid": parent, "isSidechain": False, "uuid": own, **context, **content})
            for parent, own, content in zip(parents, self.uuids, contents, strict=True)
        ]

    def _metadata(self) -> Json:
        # Anchored on the summary, a rewind to the first kept prompt would not stay rewound.
        anchor, *listed = *self.uuids, *self.kept
        segment = {"anchorUuid": anchor, "headUuid": listed[0], "tailUuid": listed[-1]}
        return {
            "trigger": "manual",
            "preTokens": self.tokens_before,
            "postTokens": self.tokens_after,
            LINEAGE_KEY: self.lineage,
            "preCompactDiscoveredTools": self.discovered_tools,
            PRESERVED_SEGMENT: segment,
            PRESERVED_LIST: {"anchorUuid": anchor, "uuids": listed, "allUuids": listed},
        }

    def _context(self, source: Transcript) -> Json:
        """Date it just before the first kept record: older clients take the newest as the leaf."""
        body = source.body(self.first_kept or self.last_summarized)
        step = timedelta(milliseconds=-1 if self.first_kept else 1)
        try:
            moment = datetime.fromisoformat(as_text(body.get("timestamp")))
            moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC) + step
        except (ValueError, OverflowError):
            moment = datetime.fromtimestamp(0, UTC)
        stamp = moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
        return {"timestamp": stamp, **_members(body, _COMPACTION_CONTEXT)}


def skills_attachment(skills: list[Skill]) -> Json:
    listed = [{"name": s.name, "path": s.path, "content": s.content} for s in skills]
    return {"type": "invoked_skills", "skills": listed}


def end_of_turn(
    transcript: Transcript, leaf: Record, calls: list[str], *, result: str, reply: str
) -> list[NewRecord]:
    """Return a record that gives each of the calls this result, and a reply that ends the turn."""
    results: list[Json] = []
    for call in calls:
        results.append({"type": "tool_result", "tool_use_id": call, "content": result})
        if call in transcript.questions:  # Any other result of a question is the user's answer.
            results[-1]["is_error"] = True
    context = _members(transcript.body(leaf), _TURN_CONTEXT)
    first, second = derived_uuids(leaf.uuid, 2)
    answer = {"role": "user", "content": results}
    message = {
        "id": second,
        "type": "message",
        "role": "assistant",
        "model": SYNTHETIC_MODEL,
        "content": [{"type": "text", "text": reply}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }
    user = {"parentUuid": leaf.uuid, "type": "user", "uuid": first, "message": answer}
    assistant = {"parentUuid": first, "type": "assistant", "uuid": second, "message": message}
    return [
        NewRecord(first, encode(user | context)),
        NewRecord(second, encode(assistant | context)),
    ]


def _members(body: Json, names: tuple[str, ...]) -> Json:
    return {name: body[name] for name in names if name in body}


def parent_edits(record: Record, parent: str | None) -> list[Edit]:
    """Link the record to this parent, unless it already names it properly."""
    if parent == record.parent and not record.flags & (Flag.BAD_PARENT | Flag.NO_PARENT_MEMBER):
        return []
    return [Edit(("parentUuid",), parent)]


def session_edit(session_id: str) -> Edit:
    return Edit(("sessionId",), session_id)


def names_other_session(line: bytes, session_id: str) -> bool:
    return (parse_line(line)[0] or {}).get("sessionId") not in (None, session_id)


def lineage_edit(lineage: Json, tokens: int) -> Edit:
    """Store a trim's rounds, and its size, so that `list` need not read the whole file."""
    return Edit((LINEAGE_KEY,), lineage | {"estimatedTokens": tokens})


def outdated_by_trim(transcript: Transcript, record: Record) -> Sequence[Edit]:
    """Return the edits that clear what a record says of the session before it was trimmed."""
    if record.context and not record.flags & Flag.BAD_MESSAGE:
        return _NO_USAGE  # The client judges how full it is from these, and would compact at once.
    if record.flags & Flag.BOUNDARY:
        # The parents now say it all, and a list that names a dropped record is void.
        metadata = as_object(transcript.body(record).get(METADATA))
        lists = (name for name in (PRESERVED_LIST, PRESERVED_SEGMENT) if name in metadata)
        return [Edit((METADATA, name), DELETE) for name in lists]
    return ()
