"""What stands in place of a result, an input or an image."""

from ...claude.transcript.content import as_blocks, content_text, image_size
from ...claude.transcript.parsing import Json, as_object, as_text, encode
from ...claude.transcript.record_types import EDITING_TOOLS
from ...claude.transcript.tool_output import handle_lines
from ...history.rounds import Anchor, stub
from ...text import counted, one_line

INPUT_KEY = "_trimmed"
MEDIA = ("image", "document")
LEAST_GAIN = 40  # Below it, a stub costs a reader more than it saves.
ERROR_EXCERPT, REPORT_EXCERPT = 500, 1000
SPARED = 2  # With no target, a text stays whole up to this many times its excerpt.
_BULKY_MEMBER, _BULKY_NAME = 160, 600
_NAMING_MEMBERS = frozenset(
    {"file_path", "notebook_path", "path", "url", "description", "subagent_type", "cell_id"}
)
_EDIT_MEMBERS = frozenset({"content", "old_string", "new_string", "edits", "new_source"})
_MOST_HANDLES = 20


def size_of(text: str) -> str:
    lines = text.count("\n") + 1
    return counted(lines, "line") if lines > 2 else f"{len(text):,} chars"


def text_stub(text: str, anchor: Anchor, *, handles: bool = True) -> str:
    kept = _handles(text) if handles else []
    return "\n".join([*kept, stub(size_of(text), anchor)])


def excerpt_stub(text: str, anchor: Anchor, length: int) -> str:
    """Keeps `length` characters from both ends, where a report or an error says the most."""
    if len(text) <= length:
        return text
    start, end = length * 3 // 5, len(text) - length * 2 // 5
    head, middle, tail = text[:start], text[start:end], text[end:]
    kept = [line for line in _handles(text) if line not in head and line not in tail]
    return "\n".join([head, *kept, stub(f"{size_of(middle)} here", anchor), tail])


def _handles(text: str) -> list[str]:
    return handle_lines(text)[:_MOST_HANDLES]


def medium_stub(block: Json, anchor: Anchor) -> Json:
    pixels = image_size(as_text(as_object(block.get("source")).get("data")))
    what = f"image {pixels[0]}x{pixels[1]}" if pixels else str(block["type"])
    return {"type": "text", "text": stub(what, anchor)}


def result_stub(content: object, tool: str, anchor: Anchor, excerpt: int) -> str | list[Json]:
    """`excerpt` is how many characters of its text stay."""
    if isinstance(content, str):
        text, media = content, []
    else:
        parts = as_blocks(content)
        text = content_text([part for part in parts if part.get("type") not in MEDIA])
        media = [medium_stub(part, anchor)["text"] for part in parts if part.get("type") in MEDIA]
    if excerpt:
        text = excerpt_stub(text, anchor, excerpt)
    elif len(text) > _BULKY_MEMBER or not media:
        text = text_stub(text, anchor, handles=tool != "Read")
    text = "\n".join(filter(None, [text, *dict.fromkeys(media)]))
    # On resume, the client takes a Read's plain string for the file's content. A list it skips.
    return [{"type": "text", "text": text}] if tool == "Read" else text


def bulky_members(tool: str, arguments: Json) -> list[str]:
    """An edit's members go together: half of one would read as another edit."""
    found = []
    for name, value in arguments.items():
        size = len(value) if isinstance(value, str) else len(encode(value))
        limit = _BULKY_NAME if name in _NAMING_MEMBERS or name == INPUT_KEY else _BULKY_MEMBER
        if size > limit or (tool in EDITING_TOOLS and name in _EDIT_MEMBERS):
            found.append(name)
    return found


def input_stub(arguments: Json, removed: list[str], anchor: Anchor) -> str:
    """Goes under `INPUT_KEY`, with the members themselves gone. A model that copies the form
    makes a call that the tool refuses, and never one that writes or runs the stub."""
    names = one_line(", ".join(removed), 60)
    if len(removed) == 1 and isinstance(text := arguments[removed[0]], str):
        if removed == ["command"] and not arguments.get("description"):
            return stub(f"command that began {one_line(text, 60)}", anchor)
        return stub(f"{names}, {size_of(text)}", anchor)
    return stub(names, anchor)
