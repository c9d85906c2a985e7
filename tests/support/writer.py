"""Stands in for the model: writes a valid summary from a pack's text alone.

As a program it is a --summarize-command: the pack on standard input, the summary on output.
"""

import json
import re
import sys

UNKNOWN = "Unknown from provided anchors."
_ITEM = re.compile(r"^### ([LHP]\d+) · (.*)\n((?:>.*\n)+)", re.MULTILINE)


def items(pack):
    """Anchor to (label, text)."""
    return {a: (label, re.sub(r"(?m)^> ?", "", text)) for a, label, text in _ITEM.findall(pack)}


def header(pack):
    return re.search(r"(?ms)^<!-- claude-jsonl-compressor:model-summary.*?^-->", pack)[0]


def _gist(text):
    words = re.findall(r"[^\W\d_]{2,}", re.sub(r"(?m)^#.*", "", text))
    return " ".join(words[:10])


def write_summary(pack, extra=None):
    """`extra` maps a section's title to more lines for it."""
    shown = items(pack)
    required = {a: text for a, (label, text) in shown.items() if label.endswith("REQUIRED")}
    groups = re.findall(r"(?m)^- .*?: any .*?([LH]\d+)$", pack.rpartition("End of the evidence")[2])
    said = {a: text for text, a in re.findall(r"(?m)^> - (?:\w+: )?(.*) \[([LH]\d+)\]$", pack)}
    said |= {anchor: _gist(text) for anchor, (_, text) in shown.items()}
    spoke = [a for a, (label, _) in shown.items() if label.startswith(("user", "earlier"))]
    spoke = spoke or re.findall(r"(?m)^> - Wish: .* \[([LH]\d+)\]$", pack)
    sections = {
        "Current State": [f"- Latest: {said[groups[-1]]} [{groups[-1]}]"],
        "Timeline and Supersessions": [f"- Then: {said[a]} [{a}]" for a in groups],
        "Decisions and Reasons": [],
        "Assistant Research Decisions and Rationales": [],
        "Rejected or Superseded Alternatives": [],
        "Evidence and Source Anchors": [],
        "User Wording and Constraints": [f"- Wish: {said[a]} [{a}]" for a in spoke[:1]],
        "Risks, Unknowns, and Follow-Ups": [],
        "Recent Raw Context Boundary": [],
    }
    parts = [header(pack)]
    for title, lines in sections.items():
        lines += (extra or {}).get(title, [])
        parts += [f"## {title}", "\n".join(lines) or UNKNOWN]
        if title == "Evidence and Source Anchors":
            parts += ["### Mandatory Evidence Coverage", _coverage(required)]
    return "\n\n".join(parts) + "\n"


def prompt_of(request):
    contents = [message["content"] for message in request["messages"] if message["role"] == "user"]
    return "\n".join(c if isinstance(c, str) else "\n".join(b["text"] for b in c) for c in contents)


def summary_for_request(request):
    """As a mock API's reply: with no header, since code supplies that."""
    return write_summary(prompt_of(request)).partition("-->\n")[2]


def _coverage(required):
    excerpts = {a: json.dumps(text.strip()[:40]) for a, text in required.items()}
    return "\n".join(
        f"- {a} support_text_json={e} disposition=covered" for a, e in excerpts.items()
    )


if __name__ == "__main__":
    sys.stdout.buffer.write(write_summary(sys.stdin.buffer.read().decode()).encode())
