"""HTML that is escaped unless it was built here."""

from collections.abc import Iterable
from html import escape

from ..text import printable


class Html(str):
    __slots__ = ()


def tag(selector: str, /, *children: str, **attributes: str) -> Html:
    """Build an element. `selector` is its name with any classes, as in `td.number`."""
    name, *classes = selector.split(".")
    if classes:
        attributes["class"] = " ".join(classes)
    members = "".join(
        f' {key.replace("_", "-")}="{escape(printable(value))}"'
        for key, value in attributes.items()
    )
    inside = "".join(c if isinstance(c, Html) else escape(printable(c)) for c in children)
    return Html(f"<{name}{members}>{inside}</{name}>")


def css_percent(share: float) -> str:
    return f"{100 * min(1.0, max(0.0, share)):.2f}%"


def table(columns: dict[str, str], rows: Iterable[Iterable[str]]) -> Html:
    """Build a table. `columns` maps each heading to its cells' classes."""
    head = (tag(f"th.{classes}", title, scope="col") for title, classes in columns.items())
    body = (
        tag("tr", *(tag(f"td.{c}", cell) for c, cell in zip(columns.values(), row, strict=True)))
        for row in rows
    )
    return tag("table", tag("thead", tag("tr", *head)), tag("tbody", *body))


def bar(*parts: tuple[str, float]) -> Html:
    """Build a track with a segment for each colour class and share."""
    segments = (tag(f"i.{name}", style=f"width:{css_percent(n)}") for name, n in parts if n > 0)
    return tag("div.bar", *segments, aria_hidden="true")
