"""The user's own words, as a summary shows and stores them."""

import re
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Self

from ..claude.transcript.boundary import plausible_count
from ..claude.transcript.parsing import Json, as_list, as_object, as_text
from ..claude.transcript.speech import APPROVED_PLAN, PERHAPS_FEEDBACK, UNKNOWN_AUTHOR
from ..text import fenced

HEADING = (
    "## The user's own words\n\nVerbatim and in order. A later message overrides an earlier one."
)
STANDING_HEADING, STORY_HEADING = "## Where things stand", "## The story"
WORKING_SET_HEADING = "## The working set"
UNPINNED = "the user took this pin back later"
_LABELS = (APPROVED_PLAN, PERHAPS_FEEDBACK, UNKNOWN_AUTHOR, UNPINNED)
PINNED_HEADING, _OTHERS = "Pinned by the user; these hold until unpinned:", "The others:"
CUT_MARK_LENGTH = 60
_NO_WORDS = "(no words)"
_REFUSED = "  ↳ This refused or stopped the call: "
_PERHAPS_REFUSED = "  ↳ It reads as a refusal of the call: "
_INTERRUPTED = "  ↳ The user stopped the work that followed."
_MAY_OVERRIDE = ": they may override what is above"
_SHOWN = re.compile(
    rf"^(?P<lead>User )?\[(?P<anchor>(?:[\w-]+/)?R\d+:L\d+)\]"
    rf"(?: \((?P<label>{'|'.join(_LABELS)})\))?"
    r"(?: (?P<line>[^\n]*)|\n(?P<fence>`{3,})\n(?P<lines>.*?)\n(?P=fence))$"
    rf"(?:\n(?:{_REFUSED}|{_PERHAPS_REFUSED})(?P<refused>[^\n]*))?"
    rf"(?P<interrupted>\n{_INTERRUPTED})?"
    rf"|^\[… (?P<cut>\d{{1,9}}) messages cut(?P<placed>, after R\d+:L\d+{_MAY_OVERRIDE})?|^## ",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True)
class Quote:
    """One message of the user's, whole or with its middle cut."""

    anchor: str
    head: str
    cut: int = 0  # Characters missing between head and tail.
    tail: str = ""
    rules: tuple[str, ...] = ()  # Sentences from among those.
    label: str = ""  # Where the words are not plainly the user's, or no longer hold.
    uuid: str = ""
    refused: str = ""  # The call that it refused, on one line. There may then be no words.
    interrupted: bool = False  # Whether the user stopped the work on it.
    gap: int = 0  # Messages left out directly after it.

    @property
    def is_picked_up(self) -> bool:
        """Whether it is a pin from an earlier session, whose name leads its anchor."""
        return "/" in self.anchor

    @property
    def said(self) -> str:
        """All the words that the quote holds, without our marks."""
        return "\n".join(filter(None, [self.head, *self.rules, self.tail, self.refused]))

    @property
    def text(self) -> str:
        if not self.cut:
            return self.head
        mark = f"[… {self.cut - sum(map(len, self.rules))} characters cut; recall {self.anchor} …]"
        if not self.tail and not self.rules and len(self.head) > CUT_MARK_LENGTH:
            return f"{self.head}\n{mark.replace('…', '… spaces at line ends:', 1)}"
        return "\n".join([self.head, mark, *(f"{rule}\n[…]" for rule in self.rules), self.tail])

    def __hash__(self) -> int:
        return hash(self.anchor)

    def __str__(self) -> str:
        return self._shown

    @cached_property
    def _shown(self) -> str:
        text = self.text or _NO_WORDS
        opening = f"[{self.anchor}] ({self.label})" if self.label else f"[{self.anchor}]"
        lines = [opening, fenced(text)] if "\n" in text else [f"{opening} {text}"]
        if self.refused:
            lines.append((_PERHAPS_REFUSED if self.label else _REFUSED) + self.refused)
        if self.interrupted:
            lines.append(_INTERRUPTED)
        return "\n".join(lines)

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        label = stored.get("label")
        return cls(
            as_text(stored.get("anchor")),
            as_text(stored.get("head")),
            plausible_count(stored.get("cut")) or 0,
            as_text(stored.get("tail")),
            tuple(map(as_text, as_list(stored.get("rules")))),
            label if label in _LABELS else "",
            as_text(stored.get("uuid")),
            " ".join(as_text(stored.get("refused")).split()),
            stored.get("interrupted") is True,
            plausible_count(stored.get("gap")) or 0,
        )


@dataclass(frozen=True, slots=True)
class Words:
    """The section of a summary that quotes the user. Its text and its JSON are stored formats."""

    pins: tuple[Quote, ...] = ()
    others: tuple[Quote, ...] = ()
    unplaced: int = 0  # Left out before the first message, or at places that are not known.
    missing: str = ""  # What no file has any more.

    @property
    def messages(self) -> tuple[Quote, ...]:
        return self.pins + self.others

    @property
    def left_out(self) -> int:
        return self.unplaced + sum(message.gap for message in self.others)

    @property
    def shortened(self) -> int:
        return sum(message.cut > 0 for message in self.others)

    @property
    def opening_marks(self) -> list[str]:
        """What is said of the messages that are left out at no known place."""
        marks = [f"[… {self.missing} …]"] if self.missing else []
        if self.unplaced:
            marks.append(f"[… {self.unplaced} messages cut, before or among these; see recall …]")
        return marks

    def __str__(self) -> str:
        parts = self.opening_marks
        for message in self.others:
            parts.append(str(message))
            if message.gap:
                parts.append(gap_mark(message.gap, message.anchor))
        if self.pins:
            parts = [PINNED_HEADING, *map(str, self.pins), *([_OTHERS, *parts] if parts else [])]
        return "\n\n".join([HEADING, *parts]) if parts else ""

    def to_json(self) -> Json:
        return {"words": [*map(asdict, self.messages)], "wordsLeftOut": self.left_out}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        messages = tuple(Quote.from_json(as_object(m)) for m in as_list(stored.get("words")))
        left_out = plausible_count(stored.get("wordsLeftOut")) or 0
        return cls((), messages, max(left_out - sum(message.gap for message in messages), 0))

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read the section back from a summary's text, which is all that the client can store."""
        messages: list[Quote] = []
        unplaced = 0
        # A summary has one section for them. A recap has them throughout, each behind `User`.
        is_recap = is_laid_out_as_recap(text)
        for found in _SHOWN.finditer(
            text if is_recap else f"\n{text}".partition(f"\n{HEADING}")[2]
        ):
            if is_recap and not (found["lead"] or found["cut"]):
                continue
            if found["anchor"]:
                head, refused = found["line"] or found["lines"] or "", found["refused"] or ""
                message = Quote(
                    found["anchor"],
                    "" if refused and head == _NO_WORDS else head,
                    label=found["label"] or "",
                    refused=refused,
                    interrupted=bool(found["interrupted"]),
                )
                messages.append(message)
            elif found["placed"] and messages:
                messages[-1] = replace(messages[-1], gap=int(found["cut"]))
            elif found["cut"]:
                unplaced += int(found["cut"])
            else:
                break
        return cls((), tuple(sorted(messages, key=_order) if is_recap else messages), unplaced)


def _order(quote: Quote) -> list[int]:
    return [] if quote.is_picked_up else [int(n) for n in re.findall(r"\d+", quote.anchor)]


def is_laid_out_as_recap(text: str) -> bool:
    first = re.search(r"(?m)^## .*", text)
    return first is not None and first[0] in (STANDING_HEADING, STORY_HEADING)


def without_users_words(story: str) -> str:
    """Return a recap's story with only the anchor of each of the user's messages."""

    def named(found: re.Match[str]) -> str:
        if found["lead"]:
            return f"After the user's {found['anchor']}:"
        return found[0]

    return _SHOWN.sub(named, story)


def gap_mark(count: int, after: str) -> str:
    return f"[… {count} messages cut, after {after}{_MAY_OVERRIDE}; see recall …]"
