"""The user's own words, as a summary shows and stores them."""

import re
from dataclasses import asdict, dataclass, replace
from typing import Self

from ..claude.transcript.boundary import plausible_count
from ..claude.transcript.parsing import Json, as_list, as_object, as_text
from ..claude.transcript.speech import APPROVED_PLAN, PERHAPS_FEEDBACK
from ..text import fenced
from .importance import rules_in

HEADING = (
    "## The user's own words\n\nVerbatim and in order. A later message overrides an earlier one."
)
REMINDER = (
    "The conversation was compacted. These are earlier messages, not new requests. Where the "
    "summary differs from them on what the user said, they are right. "
    '`cjc recall --query "some words"` searches all that was compacted.'
)
UNPINNED = "the user took this pin back later"
_LABELS = (APPROVED_PLAN, PERHAPS_FEEDBACK, UNPINNED)
_PINNED, _OTHERS = "Pinned by the user; these hold until unpinned:", "The others:"
_CUT_MARK_LENGTH = 60
_SEARCHED_FOR_RULES = 400_000
_SHOWN = re.compile(
    rf"^\[(R\d+:L\d+)\](?: \(({'|'.join(_LABELS)})\))?"
    r"(?: ([^\n]*)|\n(`{3,})\n(.*?)\n\4)$|^\[… (\d+) messages cut|^## ",
    re.MULTILINE | re.DOTALL,
)


@dataclass(frozen=True, slots=True)
class Message:
    anchor: str
    head: str
    cut: int = 0  # Characters missing between head and tail.
    tail: str = ""
    rules: tuple[str, ...] = ()  # Sentences from among those.
    label: str = ""  # Where the words are not plainly the user's, or no longer hold.
    uuid: str = ""

    @property
    def all_rules(self) -> tuple[str, ...]:
        return (*rules_in(self.head[:_SEARCHED_FOR_RULES]), *self.rules, *rules_in(self.tail))

    def within(self, limit: int) -> Self:
        length = len(self.head) + len(self.tail)
        if length <= limit + _CUT_MARK_LENGTH:
            return self
        head, ending = self.head[: limit * 2 // 3], self.tail if self.cut else self.head
        tail = ending[len(ending) - min(len(ending), limit // 3) :]
        rules, room = [], min(limit, (length - limit) // 2)
        for rule in self.all_rules:
            if rule not in head and rule not in tail and (room := room - len(rule)) >= 0:
                rules.append(rule)
        cut = self.cut + length - len(head) - len(tail)
        return replace(self, head=head, tail=tail, cut=cut, rules=tuple(rules))

    @property
    def text(self) -> str:
        if not self.cut:
            return self.head
        mark = f"[… {self.cut - sum(map(len, self.rules))} characters cut; recall {self.anchor} …]"
        return "\n".join([self.head, mark, *(f"{rule}\n[…]" for rule in self.rules), self.tail])

    def __str__(self) -> str:
        text, opening = self.text, f"[{self.anchor}]" + f" ({self.label})" * bool(self.label)
        return f"{opening}\n{fenced(text)}" if "\n" in text else f"{opening} {text}"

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
        )


@dataclass(frozen=True, slots=True)
class Words:
    pins: tuple[Message, ...] = ()
    others: tuple[Message, ...] = ()
    left_out: int = 0
    cut_after: str = ""  # The anchor that all of those follow, if there is one.
    missing: str = ""  # What no file has any more.

    @property
    def messages(self) -> tuple[Message, ...]:
        return self.pins + self.others

    @property
    def shortened(self) -> int:
        return sum(message.cut > 0 for message in self.others)

    def __str__(self) -> str:
        parts = [str(message) for message in self.others]
        if self.left_out:
            anchors = [message.anchor for message in self.others]
            at = anchors.index(self.cut_after) + 1 if self.cut_after else 0
            after = f", after {self.cut_after}" * bool(at)
            parts.insert(at, f"[… {self.left_out} messages cut{after}; recall finds them …]")
        if self.missing:
            parts.insert(0, f"[… {self.missing} …]")
        if self.pins:
            parts = [_PINNED, *map(str, self.pins), *([_OTHERS, *parts] if parts else [])]
        return "\n\n".join([HEADING, *parts]) if parts else ""

    def to_json(self) -> Json:
        return {"words": [*map(asdict, self.messages)], "wordsLeftOut": self.left_out}

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        messages = tuple(Message.from_json(as_object(m)) for m in as_list(stored.get("words")))
        return cls((), messages, plausible_count(stored.get("wordsLeftOut")) or 0)

    @classmethod
    def from_text(cls, text: str) -> Self:
        """A compaction inside the client can store nothing but its text."""
        messages, left_out = [], 0
        for found in _SHOWN.finditer(text.partition(f"\n{HEADING}")[2]):
            if found[1]:
                messages.append(Message(found[1], found[3] or found[5] or "", label=found[2] or ""))
            elif found[6]:
                left_out = int(found[6])
            else:
                break
        return cls((), tuple(messages), left_out)


def is_reminder(text: str) -> bool:
    """Whether this is what our hook gave the model after a compaction by the client."""
    return REMINDER in text
