"""Small helpers that keep transcript text inert and short."""

import re

_ANSI = re.compile(r"\x1b\[[0-9;?]*[ -/]*[@-~]")
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LINE_BREAK = re.compile("\r\n?|[\x85\u2028\u2029]")
_PLAIN = b"\t\n" + bytes(range(32, 127))


def printable(text: str) -> str:
    """No terminal escapes or direction overrides, and only one kind of line break."""
    unusual = text.encode(errors="surrogatepass").translate(None, _PLAIN)
    if unusual.decode(errors="surrogatepass").isprintable():  # Nearly all text is.
        return text
    return _CONTROL.sub("\ufffd", _LINE_BREAK.sub("\n", _ANSI.sub("", text)))


def one_line(text: str, limit: int) -> str:
    flat = " ".join(printable(text[: limit * 8]).split())
    return flat if len(flat) <= limit and len(text) <= limit * 8 else flat[: limit - 1] + "…"


def shorten(text: str, limit: int) -> str:
    """Keep both ends, and say how much is missing between them."""
    if len(text) <= limit + 40:
        return text
    head, cut = limit * 2 // 3, len(text) - limit
    return f"{text[:head]}\n[… {cut} characters cut …]\n{text[head + cut :]}"


def quoted(text: str) -> str:
    """Every line behind `> `, so that none can pass for the document around it."""
    return "> " + printable(text).strip("\n").replace("\n", "\n> ")


def fenced(text: str) -> str:
    """The text unchanged, in a fence that it cannot close."""
    runs = re.findall("````*", text) if "```" in text else ()
    fence = "`" * (len(max(runs, default="``")) + 1)
    return f"{fence}\n{text}\n{fence}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)


def handoff_lines(text: str) -> list[tuple[int, str]]:
    lines = enumerate(text.split("\n"), 1)
    return [(n, " ".join(printable(line).split("\n")).strip()) for n, line in lines if line.strip()]
