"""Whether a record of unknown type is mere state, or may hold conversation text."""

import re
from collections.abc import Iterable, Iterator

from ..claude.transcript import Record, Role, Transcript
from ..claude.transcript.content import record_text
from ..claude.transcript.record_types import role_of
from ..plan import Fate

_LONGEST_STATE = 16_000
_SHORTEST_ECHO = 4
_TEXT_MEMBER = re.compile(
    r"(?:^|[_-]|(?<=[a-z])(?=[A-Z]))"
    r"(?i:message|content|text|prompt|summary|input|output|result|thinking|command)s?$"
)
_TOKEN = re.compile(r"[!-~]{0,300}")
_PATH = re.compile(r"(?:~?/[^/\s]+/|[A-Za-z]:[\\/]|\\\\)[^\n]{0,1000}")


def mere_state(
    transcript: Transcript, records: Iterable[Record], fates: list[Fate]
) -> list[Record]:
    """Those that hold only numbers, ids and paths, none of which is known from dead text alone."""
    found = {r: values for r in records if (values := _plain_values(transcript, r)) is not None}
    wanted = {value for values in found.values() for value in values}
    dead = (Fate.INACTIVE, Fate.SIDECHAIN)
    lines = list(zip(transcript.records, fates, strict=True)) if wanted else []
    gone = (r for r, fate in lines if fate in dead or r.type == "queue-operation")
    echoes = _said_in(transcript, gone, wanted)
    echoes -= _said_in(transcript, (r for r, fate in lines if fate is Fate.REMOVED), echoes)
    return [record for record, values in found.items() if echoes.isdisjoint(values)]


def _plain_values(transcript: Transcript, record: Record) -> list[str] | None:
    if (
        record.length > _LONGEST_STATE
        or not record.type
        or role_of(record.type) is not Role.UNKNOWN
    ):
        return None
    body = transcript.body(record)
    if "parentUuid" in body:  # It belongs to a branch.
        return None
    values = []
    for name, value in _strings({k: v for k, v in body.items() if k not in ("type", "sessionId")}):
        if _TEXT_MEMBER.search(name) or not (_TOKEN.fullmatch(value) or _PATH.fullmatch(value)):
            return None
        if name and len(value) >= _SHORTEST_ECHO:
            values.append(value)
    return values


def _strings(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Each with the name of its member. The names themselves come with none."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield "", key
            yield from _strings(member, name if _TEXT_MEMBER.search(name) else key)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item, name)
    elif value and isinstance(value, str):
        yield name, value


def _said_in(transcript: Transcript, records: Iterable[Record], values: set[str]) -> set[str]:
    unseen = set(values)
    for record in records:
        if not unseen:
            break
        text = record_text(transcript.body(record))
        unseen = {value for value in unseen if value not in text}
    return values - unseen
