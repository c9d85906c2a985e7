"""Short ways to load and compress a built session."""

import io
import re

from claude_jsonl_compressor import Selection
from claude_jsonl_compressor.claude.topology import load
from claude_jsonl_compressor.claude.transcript.content import record_text
from claude_jsonl_compressor.claude.transcript.reader import open_transcript, read_transcript
from claude_jsonl_compressor.operations.mod import answer
from tests.support.cli import cjc, records


def loaded(data, **controls):
    return load(read_transcript(io.BytesIO(data)), Selection(**controls))


def live_text(conversation):
    body = conversation.transcript.body
    return "\n".join(record_text(body(r)) for r in conversation.records if r.tokens)


def markers(text):
    return set(re.findall(r"M_\w+", text))


def compressed(builder, folder, *flags):
    """The report and the output's path, with the deterministic summary."""
    source, output = builder.write(folder / "source.jsonl"), folder / "out" / "session.jsonl"
    return cjc("compress", source, "--deterministic-summary", "--output", output, *flags), output


def summary_text(path):
    (summary,) = [record for record in records(path) if record.get("isCompactSummary")]
    return summary["message"]["content"]


def codes(report):
    return {finding["code"] for finding in report["findings"]}


def words_beside_a_summary(session):
    """What the plugin adds to a summary by the client that keeps no message."""
    with open_transcript(session) as transcript:
        newest = next(r.uuid for r in reversed(load(transcript).records) if r.is_message)
    question = {"ask": "compact", "kind": "words", "session": str(session), "at": 0}
    return answer(question | {"rows": [[newest, "user", ""]], "kept": []})["text"]


def words_in(text):
    """The user's messages and the marks among them, pins first, wherever a text has them."""
    if not re.search("(?m)^## (?:Where things stand|The story)$", text):
        return text.partition("## The user's own words")[2].partition("\n## Ledger\n")[0]
    entry = r"(?ms)^User (\[R[^\n]*(?:\n(`{3,})\n.*?\n\2$)?(?:\n  ↳ [^\n]*)*)|^(\[… [^\n]*)|"
    parts, into = {"Pinned": [], "## The story": [], "The request": [], None: []}, None
    for found in re.finditer(f"{entry}^(Pinned|The request|## The story|## )", text):
        if found[4]:
            into = found[4] if found[4] in parts else None
        elif into:
            parts[into].append(found[1] or found[3])
    pins = ["Pinned:", *parts["Pinned"], "The others:"] if parts["Pinned"] else []
    return "\n\n".join(["", *pins, *parts["## The story"], *parts["The request"], ""])


def ledger_in(text):
    return text.partition("## Ledger")[2].partition("\n## ")[0].rstrip()
