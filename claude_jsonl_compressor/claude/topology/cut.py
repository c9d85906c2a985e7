"""Where the live conversation is divided into a summarized part and a raw tail."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ...errors import CompressorError
from ...findings import Finding, FindingKind
from ...options import DEFAULT_MIN_RECENT_RECORDS, DEFAULT_TARGET_RATIO, Cut
from ..transcript.record import Flag, Record
from ..transcript.tokens import LARGE_WINDOW, SMALL_WINDOW
from .conversation import Conversation, Mode

_WINDOW_SHARE = 0.6
_OVERSHOOT = 1.15  # How far past the aim a whole turn, or the default floor, may reach.
_NEWEST_TURN_TOKENS = 50_000
_LEAST_SUMMARY_TOKENS = 350

FLOOR_YIELDED = FindingKind(
    "recent-floor-yielded",
    "note",
    "Fewer records than --min-recent-records stay: they are large, or few.",
)
CUT_MID_TURN = FindingKind("cut-mid-turn", "note", "The cut falls inside a long turn.")
AIM_CAPPED = FindingKind(
    "aim-capped", "note", "The default ratio would crowd the window, so the aim is 60% of that."
)


class NothingToGain(CompressorError):
    """The rewrite would save under 5% of both tokens and bytes, so nothing was written."""

    code = "nothing-to-gain"


class TargetNotReached(CompressorError):
    """What must be kept does not fit under --target-estimated-tokens."""

    code = "target-not-reached"


@dataclass(frozen=True, slots=True)
class Partition:
    conversation: Conversation
    summarized: list[Record]
    tail: list[Record]
    tail_tokens: int
    summary_aim: int  # Tokens planned for the model's sections.
    summary_tokens: int  # Planned for the whole summary.
    notes: list[Finding]
    tail_room: int = 0  # What the aim and any target leave for the tail.


class _Point(NamedTuple):
    """A place where the tail may start."""

    index_: int
    tokens: int
    records: int
    starts_turn: bool


def partition(
    conversation: Conversation,
    cut: Cut,
    plan_summary: Callable[[int], tuple[int, int]],
    weigh: Callable[[Record], int],
    *,
    at: int | None = None,
    for_recap: bool = False,
) -> Partition:
    """Choose the cut. `weigh` gives a record's tokens in the tail; `at` is a stored pack's cut."""
    live, total = conversation.records, conversation.tokens
    notes: list[Finding] = []
    aim = int(total * cut.target_ratio)
    model = conversation.transcript.model
    outgrown = any(r.context > SMALL_WINDOW for r in live)
    window = min(LARGE_WINDOW if outgrown else model.window, model.compaction_window)
    if cut.target_ratio == DEFAULT_TARGET_RATIO and aim > window * _WINDOW_SHARE:
        aim = int(window * _WINDOW_SHARE)
        notes.append(AIM_CAPPED.at(None))
    summary_aim, reserve = plan_summary(aim)
    ceiling = hard_ceiling = total
    if target := cut.target_estimated_tokens:
        share = 0.75 if for_recap else 0.4
        ceiling = hard_ceiling = target - min(reserve, max(int(target * share), 800))
        if for_recap:  # It shrinks to whatever the newest exchange leaves.
            hard_ceiling = target - _LEAST_SUMMARY_TOKENS
    room = min(aim - reserve, ceiling)
    if at is not None:
        tokens = sum(map(weigh, live[at:]))
        return Partition(conversation, live[:at], live[at:], tokens, summary_aim, reserve, [], room)
    floor = _floor(cut)
    newest_turn = min(total // 2, _NEWEST_TURN_TOKENS, ceiling)
    points = []
    for point in _points(conversation, weigh):
        points.append(point)
        if point.tokens > max(room * _OVERSHOOT, newest_turn) and point.records >= floor:
            break
    if not points:
        raise NothingToGain("The conversation is too short to divide.")
    reach = min(int(room * _OVERSHOOT), ceiling)
    chosen = _with_floor(_by_aim(points, room, reach, newest_turn), points, cut, reach)
    if chosen.tokens > hard_ceiling:
        raise _over_target(chosen, cut)
    tail = live[chosen.index_ :]
    if chosen.records < floor:
        notes.append(FLOOR_YIELDED.at(None, f"Records: {chosen.records} of {floor}."))
    if tail and not chosen.starts_turn:
        notes.append(CUT_MID_TURN.at(tail[0].line))
    summarized = live[: chosen.index_]
    return Partition(
        conversation, summarized, tail, chosen.tokens, summary_aim, reserve, notes, room
    )


def shortest_tail(conversation: Conversation, cut: Cut) -> int:
    """Count the records in the shortest tail that meets the floor, or all where none does."""
    lengths = (point.records for point in _points(conversation, lambda _: 0))
    return next((length for length in lengths if length >= _floor(cut)), len(conversation.records))


def _floor(cut: Cut) -> int:
    return DEFAULT_MIN_RECENT_RECORDS if cut.min_recent_records is None else cut.min_recent_records


def _by_aim(points: list[_Point], room: int, reach: int, newest_turn: int) -> _Point:
    fitting = next((p for p in reversed(points) if p.tokens <= room), points[0])
    turns = [point for point in points if point.starts_turn]
    if turns and fitting.records <= turns[0].records and turns[0].tokens <= newest_turn:
        return turns[0]
    near = [point for point in turns if room // 2 <= point.tokens <= reach]
    return min(near, key=lambda p: (p.tokens > room, abs(p.tokens - room)), default=fitting)


def _with_floor(chosen: _Point, points: list[_Point], cut: Cut, reach: int) -> _Point:
    asked, floor = cut.min_recent_records, _floor(cut)
    if chosen.records >= floor:
        return chosen
    enough = [point for point in points if point.records >= floor]
    affordable = [point for point in enough if point.tokens <= reach]
    if affordable:
        return next((point for point in affordable if point.starts_turn), affordable[0])
    if asked is None:
        return chosen
    if not enough:
        raise NothingToGain(
            f"Keeping {asked} recent records leaves nothing to summarize.",
            remedy=f"Lower --min-recent-records to {points[-1].records} or less.",
        )
    return enough[0]


def _over_target(point: _Point, cut: Cut) -> TargetNotReached:
    helps = ["raise the target"]
    helps += [] if cut.trim_tail else ["pass --trim-tail, which stubs bulky tool content"]
    helps += ["lower --min-recent-records"] if cut.min_recent_records else []
    return TargetNotReached(
        f"The shortest allowed tail is about {point.tokens:,} tokens, which leaves no room "
        f"for a summary within {cut.target_estimated_tokens:,}.",
        remedy=", or ".join(helps).capitalize() + ".",
    )


def _points(conversation: Conversation, weigh: Callable[[Record], int]) -> Iterator[_Point]:
    """Yield where the tail may start, newest first. No point splits a reply or an exchange."""
    live = conversation.records
    earliest = _earliest_cut(conversation)
    # The newest reply always stays, even where only local commands such as /exit follow it.
    replies = (n for n in range(len(live) - 1, earliest - 1, -1) if _is_reply(live[n]))
    latest = next(replies, len(live))
    awaited: set[str] = set()
    tokens, next_reply, found = 0, "", False
    for index in range(len(live) - 1, earliest - 1, -1):
        record = live[index]
        tokens += weigh(record)
        if record.results or record.calls:
            awaited.update(record.results)
            awaited.difference_update(record.calls)
        next_reply = record.response or next_reply
        if awaited or index > latest or not record.is_message or record.flags & Flag.META:
            continue
        if not next_reply or next_reply != _reply_before(live, index):
            found = True
            yield _Point(index, tokens, len(live) - index, record.is_prompt)
    if not found and any(record.flags & Flag.SUMMARY for record in live):
        yield _Point(len(live), 0, 0, False)


def _is_reply(record: Record) -> bool:
    return bool(record.response) and not record.flags & Flag.SYNTHETIC


def _reply_before(live: list[Record], index: int) -> str:
    for at in range(index - 1, -1, -1):
        if _is_reply(live[at]):
            return live[at].response
    return ""


def _earliest_cut(conversation: Conversation) -> int:
    """Return the index past the first message, any compaction, and any earlier session id."""
    live = conversation.records
    spliced = conversation.mode is Mode.PHYSICAL_TAIL
    current = ("", conversation.session_id)
    pair = Flag.BOUNDARY | Flag.SUMMARY
    for after, record in enumerate(reversed(live)):
        if record.flags & pair or (record.session not in current and not spliced):
            return len(live) - after
    return next((index + 1 for index, r in enumerate(live) if r.is_message), len(live))
