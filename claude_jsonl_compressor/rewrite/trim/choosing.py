"""Which removals a trim makes. `inspect` asks here too, so that it foresees the very result."""

from collections.abc import Iterator

from ...checks.media import over_limits
from ...claude.topology import Conversation
from ...claude.topology.cut import NothingToGain, TargetNotReached
from ...claude.transcript import Flag, Record
from ...history.rounds import next_round_number, read_rounds
from .recency import first_recent
from .removal import Rank, Removal, RemovalKind, just_enough
from .survey import survey, thinking_edits


def tokens_after_trim(conversation: Conversation) -> int:
    """With no options."""
    transcript = conversation.transcript
    round_ = next_round_number(read_rounds(transcript), transcript, conversation.records)
    offered = _offered(conversation, round_, None, sparing=True, planning=False)
    return conversation.tokens - sum(removal.tokens for removal, recent in offered if not recent)


def chosen(
    conversation: Conversation, round_: int, keep_recent: int | None, target: int | None
) -> list[Removal]:
    if target and conversation.tokens <= target:
        raise NothingToGain(
            f"At about {conversation.tokens:,} tokens, the session meets the target."
        )
    certain: list[Removal] = []
    possible: list[Removal] = []
    spared = 0
    unsendable = _unsendable(conversation, conversation.records if target else [])
    for removal, recent in _offered(conversation, round_, keep_recent, sparing=not target):
        if recent:
            spared += removal.tokens
        elif removal.rank is Rank.STALE or removal.record.line in unsendable:
            certain.append(removal)
        else:
            possible.append(removal)
    if not target:
        return certain + possible
    excess = conversation.tokens - sum(removal.tokens for removal in certain) - target
    taken = just_enough(possible, excess)
    if (short := excess - sum(removal.tokens for removal in taken)) > 0:
        raise TargetNotReached(
            f"A trim can reach about {target + short:,} tokens, not {target:,}.",
            remedy="--keep-recent 0 gets there, by trimming the newest messages too."
            if spared >= short
            else "Only `compress` can get there, since it also summarizes what was said.",
            reachable_tokens=target + short,
        )
    return certain + taken


def _offered(
    conversation: Conversation,
    round_: int,
    keep_recent: int | None,
    *,
    sparing: bool,
    planning: bool = True,
) -> Iterator[tuple[Removal, bool]]:
    """Each with whether it is too recent to be made."""
    live = conversation.records
    # All thinking, the newest too: any edit makes later thinking invalid.
    for record in conversation.transcript.among(live, Flag.THINKING):
        edits = thinking_edits(conversation.transcript, record)
        tokens = record.tokens if edits is None else record.thinking_tokens
        yield Removal(record, RemovalKind.THINKING, Rank.STALE, tokens, 0, edits), False
    newest = live[first_recent(live, keep_recent) :]
    recent = {record.line for record in newest} - _unsendable(conversation, newest)
    for removal in survey(conversation, live, round_, sparing=sparing, planning=planning):
        yield removal, removal.record.line in recent and removal.kind is not RemovalKind.LISTING


def _unsendable(conversation: Conversation, records: list[Record]) -> set[int]:
    """The lines with an image or a document that no request can take."""
    return {flaw.record.line for flaw in over_limits(conversation.transcript, records)[0]}
