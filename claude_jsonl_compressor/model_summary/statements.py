"""The checks on what the sections say: anchors, claims, filler and repetition."""

import re
from collections.abc import Iterator
from itertools import combinations

from .claims import Statement, claim_faults, claims_in
from .faults import Fault, FaultCode
from .matching import fold, stems
from .outline import CODE_SPAN, Block, Outline, cited_anchors, number_of, rewrite_anchors
from .pack.protocol import CURRENT_STATE, EVIDENCE, SECTIONS, UNKNOWN, USER_WORDING
from .sources import Sources

_LEAD_IN_LENGTH = 100
_REPEATED_SHARE = 0.8
_LEAST_GROUNDED_SHARE = 0.4
_LEAST_MATCHING_STEMS = 3
_BESIDE = 12  # Lines.
_CITE = "End it with the anchors that support it, such as [L12]."


def read_statements(outline: Outline, sources: Sources) -> tuple[list[Statement], list[Fault]]:
    blocks = [block for block in outline.blocks if block.text.strip() != UNKNOWN]
    faults: list[Fault] = []
    own = [_own_anchors(block, sources, faults) for block in blocks]
    statements: list[Statement] = []
    intro: int | None = None
    for index, block in enumerate(blocks):
        if intro is not None and blocks[intro].section != block.section:
            intro = None
        anchors = own[index]
        lead = blocks[intro] if intro is not None else None
        introduced = lead is not None and (block.kind != "text" or block.depth > lead.depth)
        if block.kind != "text" and intro is not None:
            anchors = (*anchors, *own[intro])
        if not anchors and _leads_in(blocks, index):
            anchors = _anchors_below(blocks, own, index)
        if (block.kind == "text" and not introduced) or (
            block.kind == "text"
            and blocks[index + 1 : index + 2]
            and blocks[index + 1].kind != "text"
        ):
            intro = index
        if not block.section:
            fix = "Move it under a heading, or remove it."
            faults.append(
                Fault(FaultCode.SECTIONS, block.line, "Text before the first section.", fix)
            )
        elif anchors:
            lead_in = lead.text if lead and introduced else ""
            lead_in = rewrite_anchors(lead_in, sources.pack.citable, None)
            statements.append(Statement(block, tuple(dict.fromkeys(anchors)), lead_in))
        elif not any(fault.line == block.line for fault in faults):
            faults.append(
                Fault(FaultCode.ANCHOR_MISSING, block.line, "The statement cites no anchor.", _CITE)
            )
    return statements, faults


def _own_anchors(block: Block, sources: Sources, faults: list[Fault]) -> tuple[str, ...]:
    if block.kind == "code":
        return ()
    shown = sources.pack.citable
    cited = [
        a if a in shown else sources.inherited.get(a, a) for a in cited_anchors(block.text, shown)
    ]
    if unknown := [anchor for anchor in cited if anchor not in shown]:
        message = f"The pack does not show {', '.join(unknown)}."
        fix = "Cite a record that it shows; put a line number of a file in backticks with its name."
        faults.append(Fault(FaultCode.ANCHOR_UNKNOWN, block.line, message, fix))
    if "<!--" in CODE_SPAN.sub("", block.text):
        fix = "Remove it, or put it in backticks if it is evidence."
        faults.append(Fault(FaultCode.COMMENT, block.line, "A comment is not allowed.", fix))
    if cited and block.kind == "text" and (stray := _unanchored_last_line(block, sources)):
        faults.append(Fault(FaultCode.ANCHOR_MISSING, stray, "The line cites no anchor.", _CITE))
    return tuple(anchor for anchor in cited if anchor in shown)


def _unanchored_last_line(block: Block, sources: Sources) -> int | None:
    """A sentence of its own under an anchored line, which Markdown joins to that paragraph."""
    lines = block.text.split("\n")
    last = max(
        (n for n, x in enumerate(lines) if cited_anchors(x, sources.pack.citable)), default=0
    )
    ends_sentence = re.search(r"(?:\d[\])]\.?|[.。])\s*$", lines[last])
    starts_anew = last + 1 < len(lines) and not lines[last + 1].lstrip()[:1].islower()
    return block.line + last + 1 if ends_sentence and starts_anew else None


def _leads_in(blocks: list[Block], index: int) -> bool:
    block = blocks[index]
    text = block.text.strip()
    is_label = text.rstrip("*").endswith((":", "：")) or re.fullmatch(r"\*\*[^*]+\*\*", text)
    return block.kind == "head-row" or (bool(is_label) and len(text) <= _LEAD_IN_LENGTH)


def _anchors_below(blocks: list[Block], own: list[tuple[str, ...]], index: int) -> tuple[str, ...]:
    lead, found = blocks[index], list[str]()
    for block, anchors in zip(blocks[index + 1 :], own[index + 1 :], strict=True):
        if block.section != lead.section or (block.kind == "text" and block.depth <= lead.depth):
            break
        found += anchors
    return tuple(found)


def section_faults(outline: Outline, sources: Sources) -> Iterator[Fault]:
    person_spoke = any(item.said for item in sources.pack.citable.values())
    for heading in outline.headings:
        if heading.level != 2 or heading.title not in SECTIONS:
            continue
        texts = [block.text.strip() for block in outline.blocks if block.section == heading.title]
        needed = heading.title == CURRENT_STATE or (heading.title == USER_WORDING and person_spoke)
        if not texts and heading.title != EVIDENCE:
            fix = "Write it." if needed else f"Write it, or the line `{UNKNOWN}`"
            yield Fault(FaultCode.SECTION_EMPTY, heading.line, f"{heading.title} is empty.", fix)
        elif needed and set(texts) == {UNKNOWN}:
            message = f"The pack has evidence for {heading.title}."
            yield Fault(FaultCode.UNKNOWN_NOT_ALLOWED, heading.line, message, "Write the section.")


def content_faults(statements: list[Statement], sources: Sources) -> Iterator[Fault]:
    ungrounded = []
    for statement in statements:
        claims = claims_in(statement, sources)
        faults = list(claim_faults(statement, claims, sources))
        yield from faults
        if any(claim.noun != "number" for claim in claims):
            continue
        words = stems(fold(statement.block.text))
        shared = words & sources.stems(statement.anchors)
        if len(shared) < min(2, len(words)) or not words:
            ungrounded.append(statement)
        if len(shared) <= max(1, len(words) // 10):
            # A loose paraphrase shares little too, so one shared word demands a closer match.
            yield from _misplaced(statement, words, 0.6 if shared else 0.35, sources)
    if len(statements) - len(ungrounded) < len(statements) * _LEAST_GROUNDED_SHARE:
        lines = ", ".join(str(statement.block.line) for statement in ungrounded[:20])
        message = (
            f"Most statements share no specifics with the records that they cite (lines {lines})."
        )
        fix = "Say what those records say, in their language and with their names for things."
        yield Fault(FaultCode.FILLER, ungrounded[0].block.line, message, fix)
    yield from _repeated_sections(statements, sources)


def _misplaced(
    statement: Statement, words: set[str], share: float, sources: Sources
) -> Iterator[Fault]:
    """Next to nothing of it is in the cited records, while much of it is in one other."""

    def says_it(anchor: str) -> bool:
        shown = stems(fold(sources.pack.citable[anchor].text[:2000]))
        return len(words & shown) >= max(len(words) * share, _LEAST_MATCHING_STEMS)

    better = (
        sources.where(says_it, statement.anchors[0]) if statement.block.kind != "head-row" else []
    )
    # Tool output is fairly described in the words that the assistant used beside it.
    tools = [i.line for a in statement.anchors if (i := sources.pack.citable[a]).is_tool_evidence]
    if better and not any(abs(number_of(a) - line) <= _BESIDE for a in better for line in tools):
        message = (
            f"The statement has next to nothing in common with {', '.join(statement.anchors[:6])}."
        )
        fix = f"It matches {', '.join(better)}: cite what supports it, in that record's terms."
        yield Fault(FaultCode.ANCHOR_WRONG, statement.block.line, message, fix)


def _repeated_sections(statements: list[Statement], sources: Sources) -> Iterator[Fault]:
    said: dict[str, dict[str, int]] = {}
    for statement in statements:
        block = statement.block
        text = fold(rewrite_anchors(block.text, sources.pack.citable, None))
        gist = re.sub(r"\W+", " ", text.replace(fold(block.section), "")).strip()
        said.setdefault(block.section, {}).setdefault(gist, block.line)
    reported = set()
    for (first, earlier), (second, later) in combinations(said.items(), 2):
        shared = earlier.keys() & later.keys()
        if (
            len(shared) >= max(len(earlier), len(later)) * _REPEATED_SHARE
            and second not in reported
        ):
            reported.add(second)
            fix = f"Say what belongs there, or write `{UNKNOWN}`"
            yield Fault(FaultCode.REPEATED, min(later.values()), f"{second} repeats {first}.", fix)
