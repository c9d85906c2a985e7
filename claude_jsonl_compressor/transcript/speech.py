"""Who spoke. About half of the `user` text records are machine text, and people speak elsewhere."""

import re
from collections.abc import Container
from typing import Literal

from .content import as_blocks, content_text, strings
from .parsing import Json, as_object, as_text
from .record import Flag, Record

_MACHINE_TAGS = (
    "system-reminder|local-command-(?:stdout|stderr|caveat)|bash-(?:stdout|stderr)|"
    "task-notification|bash-notification|agent-notification|ide_[a-z_]+|ci-monitor-event|"
    "user-prompt-submit-hook|teammate-message|tick"
)
# The client puts these before or after a person's text. In the midst of it, they are the person's.
_OPENING = re.compile(rf"\s*<({_MACHINE_TAGS})(?: [^>\n]*)?>")
_QUESTION = re.compile(r"^Asked: .*? Answered: ", re.MULTILINE | re.DOTALL)
_COMMAND = re.compile(r"\s*<command-(?:name|message)>")
_SHELL = re.compile(r"\s*<bash-input>(.*)</bash-input>\s*", re.DOTALL)
_INTERRUPTION = re.compile(r"\s*\[Request interrupted by user[^\]\n]*\]")
_REFUSAL = re.compile(
    r"(?:The user doesn't want to|Permission for this (?:tool use|action) was denied)"
    r".{0,400}?(?:the user said|reason for the rejection):\s*(.+)",
    re.DOTALL,
)


Speaker = Literal[
    "user", "assistant", "thinking", "tool-call", "tool-result", "summary", "system", "handoff"
]


def speaker_of(record: Record) -> Speaker:
    if record.flags & Flag.SUMMARY:
        return "summary"
    if record.flags & Flag.PERSON:
        return "user"
    if record.results:
        return "tool-result"
    if record.type != "assistant":
        return "system"
    if record.flags & Flag.TEXT:
        return "assistant"
    return "tool-call" if record.calls else "thinking"


def person_words(body: Json, questions: Container[str] = ()) -> str:
    """What a person typed or chose in this record; empty where it is all machine text.

    `questions` are the ids of the calls that ask a person. No other tool's result is an answer.
    """
    if body.get("isSidechain"):
        return ""
    match body.get("type"):
        case "user":
            return _in_user_record(body, questions)
        case "attachment":
            return _queued(as_object(body.get("attachment")))
        case "system" if body.get("subtype") == "local_command":
            return _command(as_text(body.get("content")))
    return ""


def is_plain_result(body: Json, content: list[Json]) -> bool:
    """A quick test for the commonest `user` record, in which only an answer is a person's."""
    if len(content) != 1 or type(block := content[0]) is not dict or "userFeedback" in body:
        return False
    return block.get("type") == "tool_result" and not block.get("is_error")


def _from_machine(holder: Json) -> bool:
    origin = as_object(holder.get("origin")).get("kind")
    return bool(holder.get("isMeta")) or origin not in (None, "human")


def _queued(attachment: Json) -> str:
    if attachment.get("type") != "queued_command" or _from_machine(attachment):
        return ""
    if attachment.get("commandMode") == "task-notification":
        return ""
    return _typed(as_blocks(attachment.get("prompt")))


def _in_user_record(body: Json, questions: Container[str]) -> str:
    if _from_machine(body) or body.get("isCompactSummary"):
        return ""
    content = as_blocks(as_object(body.get("message")).get("content"))
    results = [block for block in content if block.get("type") == "tool_result"]
    typed = "" if body.get("rowSource") in ("harness", "hook") else _typed(content)
    if not results:
        return typed
    return "\n".join(filter(None, [_in_results(body, results, questions), typed]))


def _in_results(body: Json, results: list[Json], questions: Container[str]) -> str:
    outcome = as_object(body.get("toolUseResult"))
    asked = [result for result in results if as_text(result.get("tool_use_id")) in questions]
    if asked and (answers := as_object(outcome.get("answers"))):
        notes = as_object(outcome.get("annotations"))
        return "\n".join(
            " ".join(["Asked:", question, "Answered:", *strings(answer), *_note(notes, question)])
            for question, answer in answers.items()
        )
    if feedback := as_text(body.get("userFeedback")):
        return feedback
    said = []
    for result in results:
        content = result.get("content")
        if result.get("is_error"):
            if found := _REFUSAL.match(content_text(content)):
                said.append(_without_machine_text(found[1]))
        elif result in asked:
            said.append(content_text(content))
    return "\n".join(said)


def _note(annotations: Json, question: str) -> list[str]:
    note = as_text(as_object(annotations.get(question)).get("notes"))
    return [f"Note: {note}"] if note else []


def _typed(content: list[Json]) -> str:
    parts = []
    for block in content:
        if block.get("type") == "text":
            parts.append(_typed_text(as_text(block.get("text"))))
        elif block.get("type") in ("image", "document"):
            parts.append(f"[{block['type']}]")
    return "\n".join(part for part in parts if part.strip())


def _typed_text(text: str) -> str:
    if found := _INTERRUPTION.match(text):
        text = text[found.end() :].lstrip()
    if "<" not in text:
        return text
    if _COMMAND.match(text):
        return _command(text)
    if found := _SHELL.fullmatch(text):
        return f"!{found[1]}"
    return _without_machine_text(text)


def _without_machine_text(text: str) -> str:
    rest = text
    while opening := _OPENING.match(rest):
        _, closed, after = rest[opening.end() :].partition(f"</{opening[1]}>")
        if not closed:
            break
        rest = after
    while rest.rstrip().endswith("</system-reminder>") and "\n<system-reminder>" in rest:
        rest = rest.rpartition("\n<system-reminder>")[0]
    return text if rest is text else rest.strip()


def without_questions(words: str) -> str:
    """The questions that we show beside a person's answers are the assistant's words."""
    return _QUESTION.sub("", words)


def tagged(text: str, tag: str) -> str:
    """The text between the first `<tag>` and the last `</tag>`."""
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()


def _command(text: str) -> str:
    if not _COMMAND.match(text):
        return ""
    return f"{tagged(text, 'command-name')} {tagged(text, 'command-args')}".strip()
