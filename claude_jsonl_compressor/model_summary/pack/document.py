"""A pack, and its text."""

from dataclasses import dataclass

from ...text import fenced, printable, quoted
from . import instructions
from .evidence import Item
from .protocol import Header, digest
from .request import Request, stamp


@dataclass(frozen=True, slots=True)
class Allowance:
    """What is left for the model's sections."""

    limit: int
    aim: int
    in_bytes: bool = False  # Under a token ceiling, where a character may cost several bytes.

    def measure(self, text: str) -> int:
        return len(text.encode(errors="replace")) if self.in_bytes else len(text)


@dataclass(frozen=True, slots=True)
class Group:
    """At least one of its anchors must be cited."""

    name: str
    anchors: tuple[str, ...]

    def __str__(self) -> str:
        what = "tool call, result or report" if self.name == "tool evidence" else "record"
        return f"{self.name}: any {what} from {self.anchors[0]} to {self.anchors[-1]}"


@dataclass(frozen=True, slots=True)
class Pack:
    request: Request
    header: Header
    items: list[Item]  # Shown, in order.
    citable: dict[str, Item]  # In a merge, the records behind the parts' anchors.
    groups: list[Group]
    allowance: Allowance
    round: int
    scope: str  # One paragraph on what this pack covers.
    omitted: int = 0
    states_figure_rule: bool = True
    as_stored: str = ""  # Its text, if it was read from a file.

    @property
    def required(self) -> list[Item]:
        return [item for item in self.items if item.required]

    @property
    def evidence_truncated(self) -> bool:
        return self.omitted > 0 or any(item.shortened for item in self.items)

    def text(self, *, wants_header: bool = True) -> str:
        if self.as_stored:
            return self.as_stored
        focus = self.request.options.evidence.focus
        opening = instructions.COPY_HEADER if wants_header else instructions.OMIT_HEADER
        unit = "UTF-8 bytes" if self.allowance.in_bytes else "characters"
        parts = [
            instructions.TASK.format(scope=self.scope),
            *([instructions.FOCUS, quoted(focus)] if focus else []),
            instructions.FORM.format(opening=opening, header=fenced(str(self.header))),
            instructions.RULES.format(
                aim=round(self.allowance.aim, -2), limit=self.allowance.limit, unit=unit
            ),
            instructions.EVIDENCE.format(omitted=self.omitted),
            *map(item_text, self.items),
            instructions.CHECKLIST.format(
                count=len(self.required),
                required=", ".join(item.anchor for item in self.required) or "none",
                groups="\n".join(f"- {group}" for group in self.groups),
            ),
            stamp(self.request, shown_digest(self.items)),
        ]
        return "\n\n".join(parts) + "\n"


def item_text(item: Item) -> str:
    answers = f"for L{item.call_line}" if item.call_line else ""
    required = "REQUIRED" if item.required else ""
    marks = (item.anchor, item.kind, item.detail, answers, item.time, required)
    return f"### {' · '.join(filter(None, marks))}\n{quoted(item.text)}"


def shown_digest(items: list[Item]) -> str:
    """Blind to white space, which an editor may change."""
    return digest(
        [(item.anchor, item.kind, "".join(printable(item.text).split())) for item in items]
    )
