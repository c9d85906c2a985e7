"""Fitting evidence under both ceilings: one pack, consecutive parts, or a merge of summaries."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from ...claude.topology.cut import Partition
from ...errors import CompressorError
from ...history import History
from ...options import Options
from ...text import handoff_lines
from .document import Allowance, Group, Pack, item_text
from .evidence import EvidenceKind, Item, handoff_items, record_items
from .protocol import Header, Request, digest, request_digest

# At about 30 tokens a coverage line, this leaves most of an 8,000-token reply for the sections.
REQUIRED_PER_PART = 120
_PART_SHARE_FOR_MANDATORY = 0.8
_PART_SUMMARY = Allowance(limit=16_000, aim=8000)
_VARIABLE_TEXT = 900  # The groups, the scope and the counts.
_PERIODS = ("early", "middle", "late", "latest")


class PackTooLarge(CompressorError):
    """The mandatory evidence does not fit in one pack, and is never sampled."""

    code = "pack-too-large"


class _Size(NamedTuple):
    characters: float
    tokens: float

    def less(self, other: "_Size") -> "_Size":
        return _Size(self.characters - other.characters, self.tokens - other.tokens)

    def times(self, factor: float) -> "_Size":
        return _Size(self.characters * factor, self.tokens * factor)

    @property
    def overdrawn(self) -> bool:
        return min(self) < 0


@dataclass(frozen=True)
class Assignment:
    """What is to be summarized, and under which terms."""

    partition: Partition
    options: Options
    allowance: Allowance
    history: History
    earlier_words: list[Item]  # The user's, from outside the records that are summarized.

    @property
    def round(self) -> int:
        return self.history.present

    @cached_property
    def summarized_sha256(self) -> str:
        sha256 = hashlib.sha256()
        for record in self.partition.summarized:
            sha256.update(self.partition.conversation.transcript.raw(record) + b"\n")
        return sha256.hexdigest()

    def size(self, text: str) -> _Size:
        return _Size(len(text), self.partition.conversation.transcript.estimator.dense(text))

    def cost(self, item: Item) -> _Size:
        in_checklist = f"{item.anchor}, " if item.required else ""
        return self.size(f"{item_text(item)}\n\n{in_checklist}")

    @cached_property
    def room(self) -> _Size:
        """What the ceilings leave for evidence."""
        evidence = self.options.evidence
        ceilings = _Size(
            evidence.model_pack_char_budget, evidence.model_pack_estimated_token_budget
        )
        return ceilings.less(self.size(_pack(self, [], "").text() + " " * _VARIABLE_TEXT))


def build_packs(assignment: Assignment) -> list[Pack]:
    """One pack, or with --split as many consecutive parts as it takes."""
    items = all_items(assignment)
    if not assignment.options.evidence.split:
        return [_filled(assignment, _within_room(assignment, items), _whole_scope(assignment))]
    parts = _divide(assignment, items)
    if len(parts) == 1:
        return [_filled(assignment, parts[0], _whole_scope(assignment))]
    return [
        _filled(assignment, part, _part_scope(number, len(parts)), f"part{number}")
        for number, part in enumerate(parts, 1)
    ]


def merge_packs(assignment: Assignment, done: list[tuple[Pack, str, set[str]]]) -> list[Pack]:
    """From each part with its sections and cited anchors: the final pack, or a shorter level."""
    summaries = [Item(f"P{n}", EvidenceKind.PART, text) for n, (_, text, _) in enumerate(done, 1)]
    batches = list(_batches(assignment, summaries, assignment.room))
    if len(batches) >= len(done):
        raise _too_small("The ceilings leave no room to merge two summaries.")
    level = done[0][0].request.name.replace("part", "0-").removeprefix("merge").partition("-")[0]
    packs = []
    for number, batch in enumerate(batches, 1):
        citable: dict[str, Item] = {}
        groups = []
        for item in batch:
            part, _, cited = done[int(item.anchor[1:]) - 1]
            own = {anchor: part.citable[anchor] for anchor in part.citable if anchor in cited}
            citable |= own
            groups.append(Group(f"part {item.anchor}", tuple(own)))
        final = len(batches) == 1
        name = "" if final else f"merge{int(level) + 1}-{number}"
        scope = _whole_scope(assignment) if final else _part_scope(number, len(batches))
        packs.append(_pack(assignment, batch, f"{scope} {_MERGE}", name, (citable, groups)))
    return packs


_MERGE = (
    "It was summarized in consecutive parts; merge those summaries into one. A later part "
    "supersedes an earlier one. In your sections cite the L and H anchors that the parts cite, "
    "and keep each quotation and name with its anchors. P anchors are for the coverage list only."
)


def _whole_scope(assignment: Assignment) -> str:
    return (
        "Below is the older part of a session. The "
        f"{len(assignment.partition.tail)} records after it stay word for word, and are not "
        "shown; they may finish what is open here."
    )


def _part_scope(number: int, count: int) -> str:
    return f"Below is part {number} of {count} of a session. The summaries will be merged."


def all_items(assignment: Assignment, *, skipping: bool = True) -> Iterator[Item]:
    """Without `skipping`, also the records that say too little for a pack to show."""
    history, evidence = assignment.history, assignment.options.evidence
    yield from handoff_items(evidence)
    yield from assignment.earlier_words
    summarized = history.part(history.session, assignment.partition.summarized)
    yield from record_items(summarized, evidence, skipping=skipping)


def _within_room(assignment: Assignment, items: Iterable[Item]) -> list[Item]:
    left, found = assignment.room, []
    for item in items:
        found.append(item)
        if item.required and (left := left.less(assignment.cost(item))).overdrawn:
            evidence = assignment.options.evidence
            raise PackTooLarge(
                f"The mandatory evidence passes the ceiling of {evidence.model_pack_char_budget:,} "
                f"characters or {evidence.model_pack_estimated_token_budget:,} tokens.",
                remedy="Pass --split, which summarizes it in parts and merges those.",
                line=item.line or None,
            )
    return found


def _too_small(cause: str) -> PackTooLarge:
    flags = "--model-pack-char-budget and --model-pack-estimated-token-budget"
    return PackTooLarge(cause, remedy=f"Raise {flags}.")


def _divide(assignment: Assignment, items: Iterable[Item]) -> list[list[Item]]:
    room = assignment.room.times(_PART_SHARE_FOR_MANDATORY)
    if room.less(_Size(2000, 700)).overdrawn:
        raise _too_small("The ceilings leave no room for evidence beside the instructions.")
    pieces = (piece for item in items for piece in _pieces(assignment, item, room))
    return list(_batches(assignment, pieces, room)) or [[]]


def _pieces(assignment: Assignment, item: Item, room: _Size) -> Iterator[Item]:
    """A record too long for any part is continued over several, under its one anchor."""
    if item.required and room.less(assignment.cost(item)).overdrawn:
        middle = len(item.text) // 2
        middle = item.text.rfind(" ", middle // 2, middle) + 1 or middle
        for text in (item.text[:middle], item.text[middle:]):
            if text.strip():
                yield from _pieces(assignment, replace(item, text=text, detail="in pieces"), room)
    else:
        yield item


def _batches(assignment: Assignment, items: Iterable[Item], room: _Size) -> Iterator[list[Item]]:
    batch: list[Item] = []
    anchors: set[str] = set()
    left = room
    for item in items:
        if item.required:
            cost = assignment.cost(item)
            full = left.less(cost).overdrawn or len(anchors) == REQUIRED_PER_PART
            if anchors and (full or item.anchor in anchors):
                yield batch
                batch, anchors, left = [], set(), room
            anchors.add(item.anchor)
            left = left.less(cost)
        batch.append(item)
    if batch:
        yield batch


def _filled(assignment: Assignment, items: list[Item], scope: str, name: str = "") -> Pack:
    """Every mandatory item, and the others by rank while there is room."""
    left = assignment.room
    if left.overdrawn:
        raise _too_small("The instructions alone pass a ceiling.")
    chosen = set()
    for index in sorted(range(len(items)), key=lambda n: (not items[n].required, -items[n].rank)):
        after = left.less(assignment.cost(items[index]))
        if items[index].required or not after.overdrawn:
            chosen.add(index)
            left = after
    shown = [item for index, item in enumerate(items) if index in chosen]
    return replace(_pack(assignment, shown, scope, name), omitted=len(items) - len(shown))


def _groups(items: list[Item]) -> Iterator[Group]:
    for prefix, label in (("L", ""), ("H", "handoff ")):
        anchors = [item.anchor for item in items if item.anchor.startswith(prefix)]
        ends = [round(len(anchors) * share) for share in (0, 0.3, 0.6, 0.85)] + [len(anchors)]
        for period, start, end in zip(_PERIODS, ends, ends[1:], strict=False):
            if start < end:
                yield Group(label + period, tuple(anchors[start:end]))
    if tools := tuple(item.anchor for item in items if item.is_tool_evidence):
        yield Group("tool evidence", tools)


def _pack(
    assignment: Assignment,
    items: list[Item],
    scope: str,
    name: str = "",
    merged: tuple[dict[str, Item], list[Group]] | None = None,
) -> Pack:
    citable, groups = merged or ({item.anchor: item for item in items}, list(_groups(items)))
    options, source = assignment.options, assignment.partition.conversation.transcript.fingerprint
    header = Header(
        source_sha256=source.sha256,
        summary_source_sha256=assignment.summarized_sha256 if items else source.sha256,
        evidence_anchor_lines_digest=digest(list(citable)),
        required_anchor_groups_digest=digest([(group.name, group.anchors) for group in groups]),
        handoff_summary_digest=digest(handoff_lines(options.evidence.handoff_summary)),
        pack_request_digest=request_digest(options),
        required_claim_sources_digest=digest([(i.anchor, i.text) for i in items if i.required]),
    )
    allowance = _part_allowance(assignment) if name else assignment.allowance
    request = Request(options, source, name)
    return Pack(request, header, items, citable, groups, allowance, assignment.round, scope)


def _part_allowance(assignment: Assignment) -> Allowance:
    """Small enough that any two parts' summaries fit in one merge."""
    estimator = assignment.partition.conversation.transcript.estimator
    fitting = int(
        min(assignment.room.characters, assignment.room.tokens / estimator.dense_rate) * 0.4
    )
    if fitting >= _PART_SUMMARY.limit * 3:
        return _PART_SUMMARY
    limit = min(fitting, _PART_SUMMARY.limit * 3)
    return Allowance(limit, min(limit // 2, _PART_SUMMARY.aim), in_bytes=True)
