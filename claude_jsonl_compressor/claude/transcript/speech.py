"""Who spoke. About half of the `user` text records are machine text, and people speak elsewhere.

The members that the client stores beside a text decide, since a tool or an agent can write any
wording. Where an old client stored none, its framing can show that a text is a machine's, or make
it doubtful. Wording never makes a text the user's.
"""

import re
from collections.abc import Container
from enum import Enum, auto
from typing import Literal, NamedTuple

from ...patterns import lazy_pattern
from .content import as_blocks, blocks_of_type, content_text, record_text, stored_pin, strings
from .labels import pick_up_note
from .parsing import Json, as_list, as_object, as_text
from .record import Flag, Record, Thread
from .record_types import EDITING_TOOLS, PLANNING_TOOLS, SHELL_TOOLS
from .tool_output import was_not_run


class Kind(Enum):
    """What a record is that the assistant did not write."""

    WORDS = auto()  # The user typed or chose them.
    PLAN = auto()  # The assistant wrote it, and the user approved it.
    DOUBTFUL = auto()  # The client did not record who wrote the text.
    REFUSAL = auto()  # The user refused a call. The text is their feedback, if they gave any.
    DOUBTFUL_REFUSAL = auto()  # An old client's error result, which a tool may have written.
    INTERRUPTION = auto()  # The text is what the user typed with it, if anything.
    HOOK_DEMAND = auto()  # A hook blocked a call or the end of a turn, and says why.
    BRIEF = auto()  # A prompt in a subagent's thread. The parent agent wrote it, not the user.
    AGENT_MESSAGE = auto()  # From a teammate, another session or a channel.
    TASK_NOTICE = auto()
    LOCAL_COMMAND = auto()  # Such as `/model`: for the client, and not for the model.
    COMMAND_OUTPUT = auto()
    COMMAND_BODY = auto()  # Of a slash command or a skill.
    OTHER = auto()  # A tool's result, a summary, or a note of the client's. It has no text here.


class Speech(NamedTuple):
    kind: Kind
    text: str = ""

    @property
    def words(self) -> str:
        """The text, if it is or may be a person's. No rewrite may lose it."""
        return self.text if self.kind in _OF_A_PERSON else ""

    @property
    def label(self) -> str:
        """What must stand before words that are not plainly a person's."""
        return _LABELS.get(self.kind, "")

    @property
    def flags(self) -> int:
        flags = _FLAGS.get(self.kind, 0)
        if not self.words:
            return flags
        pins = not self.label and PIN_MARK.match(self.text)
        return flags | Flag.PERSON | (Flag.PIN if pins else 0)


PIN_MARK = lazy_pattern(r"(?:\s*\[(?:image|document)\]\n)*\s*(un)?pin[:：]")
# Bare feedback needs this in a record's bytes.
OLD_CLIENT = lazy_pattern(rb'"version": ?"(?:1\.|2\.0\.)')
APPROVED_PLAN = "a plan that the assistant wrote and the user approved"
PERHAPS_FEEDBACK = "a tool's error result, which may be the user's feedback"
UNKNOWN_AUTHOR = "data whose author was not recorded, which may be the user's words"

_LABELS = {
    Kind.PLAN: APPROVED_PLAN,
    Kind.DOUBTFUL: UNKNOWN_AUTHOR,
    Kind.DOUBTFUL_REFUSAL: PERHAPS_FEEDBACK,
}
_OF_A_PERSON = (Kind.WORDS, Kind.REFUSAL, Kind.INTERRUPTION, *_LABELS)
_FLAGS = {
    Kind.DOUBTFUL: Flag.DOUBTFUL,
    Kind.DOUBTFUL_REFUSAL: Flag.DOUBTFUL | Flag.STOPPED,
    Kind.REFUSAL: Flag.STOPPED,
    Kind.INTERRUPTION: Flag.STOPPED,
    Kind.HOOK_DEMAND: Flag.DEMAND,
    Kind.BRIEF: Flag.BRIEF,
}
_NOTHING = Speech(Kind.OTHER)

_AGENT_TAGS = "teammate-message|cross-session-message|agent-message|channel"
_MACHINE_TAGS = (
    "system-reminder|local-command-(?:stdout|stderr|caveat)|bash-(?:stdout|stderr)|"
    "(?:task|bash|agent)-notification|ide_[a-z_]+|ci-monitor-event|user-prompt-submit-hook|tick"
)
# The client puts these before or after a person's text. In the midst of it, they are the person's.
_OPENING = lazy_pattern(rf"\s*<({_MACHINE_TAGS})(?: [^>\n]*)?>")
_ENVELOPE = lazy_pattern(rf"\s*<({_AGENT_TAGS})(?: [^>\n]*)?>")
_AGENT_LEAD = lazy_pattern(
    r"(?:(?:Another Claude session|A peer session|The coordinator) sent a message"
    r"|Activity was observed in the bound conversation)(?: while you were working)?:\n"
    rf"|A message arrived from [^\n]*:\n<(?:{_AGENT_TAGS}) "
)
_AGENT_ORIGINS = ("peer", "teammate", "channel", "coordinator")
_TASK_JSON = lazy_pattern(r'\{"task_id":".*"task_type":"\w+".*\}\s*\Z', re.DOTALL)
_OUTPUT = lazy_pattern(r"\s*<(?:local-command|bash)-std(?:out|err)>.*>\s*\Z", re.DOTALL)
_QUESTION = lazy_pattern(r"^Asked: .*? Answered: ", re.MULTILINE | re.DOTALL)
_COMMAND = lazy_pattern(r"\s*<command-(name|message)>")
# Their arguments are settings. Those of `/plan` or `/compact` are a message to the model.
_SETTING_COMMAND = lazy_pattern(
    "/?(?:add-dir|advisor|agents|autocompact|branch|cd|clear|color|config|context|copy|cost|effort"
    "|exit|export|fast|help|hooks|ide|login|logout|mcp|memory|model|output-style|permissions"
    "|plugins?|quit|rename|resume|rewind|sandbox|status|tag|theme|tui|usage|voice"
    "|pin|unpin|recall|uncompact)"  # Ours. A pin that `/pin` took has a record of its own.
)
_SHELL = lazy_pattern(r"\s*<bash-input>(.*)</bash-input>\s*", re.DOTALL)
_INTERRUPTION = lazy_pattern(r"(?:\s*\[Request interrupted by user[^\]\n]*\])+")
_REFUSED = lazy_pattern(
    r"The user doesn't want to|Permission for this (?:tool use|action) was denied"
)
_FEEDBACK = lazy_pattern(
    rf"(?:{_REFUSED.pattern}).{{0,400}}?(?:the user said|reason for the rejection):\s*(.+)",
    re.DOTALL,
)
_MARKS_EVERY_REFUSAL = (2, 1, 358)  # The oldest client that was seen to.
_MEDIUM_STUB = lazy_pattern(r"\[trimmed: (image|document)[ \dx]*; cjc recall --anchor R\d+:L\d+\]")
_HOOK_DEMAND = lazy_pattern(
    r"(?:Stop|SubagentStop|TeammateIdle|TaskCompleted|[A-Z]\w+:\w+) hook "
    r"(?:feedback|blocking error)\b|\w+ operation feedback:"
)
_CLIENT_NOTE = lazy_pattern(
    r"Operation stopped by hook\b|\w+ operation blocked by hook:"
    r"|Caveat: The messages below were generated by|Unknown (?:skill|slash command): \S+\s*$"
)
# One line that names a file, which the client puts after a task's notice.
_NOTICE_TRAILER = lazy_pattern(r"\A\n[^\n]*(?:: (?:[A-Za-z]:)?[/\\][^\n]*|output file[^\n]*)")
_ABOUT_QUESTIONS = lazy_pattern(
    r"\s*The user (?:wants to clarify|has indicated they have provided)"
)
_LISTED_ANSWER = lazy_pattern(r'(?ms)^\s*- "(.*?)"$\s*(?:Answer: (.*?)(?=^\s*- "|\Z)|\(No )')
_PLAN_OPENING, _PLAN_END = "Implement the following plan:", "before exiting plan mode"
_FEEDBACK_TOOLS = EDITING_TOOLS | PLANNING_TOOLS | SHELL_TOOLS
_BARE_FEEDBACK_CLIENTS = lazy_pattern(r"1\.|2\.0\.")
_SYSTEM_ERROR = lazy_pattern(
    r"E[A-Z]{3,}\b|Error\b|File (?:has|does)|String to replace|Found \d+ m"
)
_PROGRAM_OUTPUT = lazy_pattern(
    r"(?i)^(?:exit code|error|fatal|traceback|usage|npm|command (?:timed|failed|was))\b"
    r"|^\S+:\s|\x1b"
)

Speaker = Literal[
    "user", "assistant", "thinking", "tool-call", "tool-result", "summary", "system", "handoff"
]


def speaker_of(record: Record) -> Speaker:
    if record.flags & Flag.SUMMARY:
        return "summary"
    if record.flags & Flag.PERSON and not record.flags & Flag.DOUBTFUL:
        return "user"
    if record.results:
        return "tool-result"
    if record.type != "assistant":
        return "system"
    if record.flags & Flag.TEXT:
        return "assistant"
    return "tool-call" if record.calls else "thinking"


def speech_of(body: Json, questions: Container[str] = (), tool: str = "") -> Speech:
    """Tell what a record is.

    `questions` are the ids of the calls that ask a person. No other tool's result is an answer.
    `tool` is that of the record's result; without it, an old client's bare feedback is not seen.
    """
    if body.get("isCompactSummary"):
        return _NOTHING
    speech = _in_record(body, questions, tool)
    return _to_subagent(body, speech) if Thread.SUBAGENT.holds(body) else speech


def _to_subagent(body: Json, speech: Speech) -> Speech:
    """Credit a subagent's prompts to its parent. The user speaks there only to refuse a call."""
    holder = as_object(body.get("attachment")) or body
    if speech.words and blocks_of_type(body, "tool_result"):
        return speech if speech.kind is Kind.REFUSAL else _NOTHING
    if speech.words or _origin(holder) == "coordinator":
        return Speech(Kind.BRIEF, speech.text)
    return speech


def _in_record(body: Json, questions: Container[str], tool: str) -> Speech:
    match body.get("type"):
        case "user":
            return _in_user_record(body, questions, tool)
        case "attachment":
            return _in_attachment(as_object(body.get("attachment")))
        case "queue-operation":
            return _in_prompt(body, as_blocks(body.get("content")))
        case "system" if body.get("subtype") == "local_command":
            text = record_text(body)
            return _command(text) if _COMMAND.match(text) else Speech(Kind.COMMAND_OUTPUT, text)
        case "system" if pin := stored_pin(body):
            return Speech(Kind.WORDS, pin)
    return _NOTHING


def person_words(body: Json, questions: Container[str] = ()) -> str:
    """What a person typed or chose in this record, or may have; empty for machine text."""
    return speech_of(body, questions).words


def is_plain_result(body: Json, content: object) -> bool:
    """Recognize the commonest `user` record, a lone result, in which only an answer is speech."""
    if not isinstance(content, list) or len(content) != 1 or "userFeedback" in body:
        return False
    block = as_object(content[0])
    return block.get("type") == "tool_result" and not block.get("is_error")


def hooked_call(body: Json) -> str:
    """The id of the call that a hook's demand is about; empty at the end of a turn."""
    ids = [result.get("tool_use_id") for result in blocks_of_type(body, "tool_result")]
    return as_text(ids[0] if ids else as_object(body.get("attachment")).get("toolUseID"))


def _in_attachment(attachment: Json) -> Speech:
    match attachment.get("type"):
        case "queued_command":
            return _in_prompt(attachment, as_blocks(attachment.get("prompt")))
        case "teammate_mailbox":
            texts = (as_text(as_object(m).get("text")) for m in as_list(attachment.get("messages")))
            return Speech(Kind.AGENT_MESSAGE, "\n".join(texts))
        # A Stop hook's demand has a `user` record as well.
        case "hook_blocking_error" if "ToolUse" in as_text(attachment.get("hookEvent")):
            error = as_object(attachment.get("blockingError"))
            return Speech(Kind.HOOK_DEMAND, as_text(error.get("blockingError")))
    return _NOTHING


def _in_user_record(body: Json, questions: Container[str], tool: str) -> Speech:
    content = as_blocks(as_object(body.get("message")).get("content"))
    results = [block for block in content if block.get("type") == "tool_result"]
    if not results:
        return _in_prompt(body, content)
    if _from_machine(body):
        return _NOTHING
    inside = _in_results(body, results, questions, tool)
    beside = _in_prompt(body, [block for block in content if block.get("type") != "tool_result"])
    if not beside.words:
        return inside if inside.kind is not Kind.OTHER else beside
    if inside.words or inside.kind is Kind.REFUSAL:
        return Speech(inside.kind, "\n".join(filter(None, [inside.words, beside.words])))
    return beside


def _origin(holder: Json) -> object:
    if holder.get("commandMode") == "task-notification":
        return "task-notification"
    return as_object(holder.get("origin")).get("kind")


def _from_machine(holder: Json) -> bool:
    return bool(holder.get("isMeta")) or _origin(holder) not in (None, "human")


def _is_signed(holder: Json) -> bool:
    """Return whether the client says that a person wrote this prompt, in a terminal or headless."""
    if _origin(holder) == "human":  # A program that hosts the client may send its own text so.
        return holder.get("promptSource") in ("typed", "queued") or "commandMode" in holder
    return (holder.get("promptSource"), holder.get("rowSource")) == ("sdk", "local")


def _in_prompt(holder: Json, content: list[Json]) -> Speech:
    """`holder` is the record or the attachment that has the client's marks."""
    if _from_machine(holder) or holder.get("rowSource") in ("harness", "hook"):
        return _machine_text(holder, content)
    parts = [_in_block(block, _is_signed(holder)) for block in content]
    if agents := [part for part in parts if part.kind is Kind.AGENT_MESSAGE]:
        parts = [Speech(Kind.DOUBTFUL, part.words) for part in parts if part.words] or agents
    kinds = [part.kind for part in parts]
    if not (text := "\n".join(part.words for part in parts if part.words.strip())):
        return next((p for p in parts if p.kind is not Kind.OTHER and not p.words), _NOTHING)
    if text.startswith(_PLAN_OPENING) and ("planContent" in holder or _PLAN_END in text):
        return Speech(Kind.PLAN, text)
    # The client files a teammate's message so, and gives a person's an origin or a source.
    unsigned = holder.get("rowSource") == "recorded" and not (
        "origin" in holder or "promptSource" in holder
    )
    if Kind.DOUBTFUL in kinds or unsigned:
        return Speech(Kind.DOUBTFUL, text)
    return Speech(Kind.INTERRUPTION if Kind.INTERRUPTION in kinds else Kind.WORDS, text)


def _machine_text(holder: Json, content: list[Json]) -> Speech:
    """The marks say that no person wrote it. What is left to tell is which machine did."""
    text = "\n".join(as_text(block.get("text")) for block in content)
    if (origin := _origin(holder)) in _AGENT_ORIGINS:
        return Speech(Kind.AGENT_MESSAGE, text)
    if origin == "task-notification":
        return Speech(Kind.TASK_NOTICE, text)
    if "sourceToolUseID" in holder:
        return Speech(Kind.COMMAND_BODY, text)
    if "hookFeedback" in holder:
        return Speech(Kind.HOOK_DEMAND, text)
    if pick_up_note(text) if holder.get("isMeta") else holder.get("rowSource") == "hook":
        return _NOTHING  # A mod made it up.
    framed = _framed(text)
    if not framed.words:
        return framed
    is_body = holder.get("isMeta") and origin is None and holder.get("rowSource") in (None, "local")
    return Speech(Kind.COMMAND_BODY, text) if is_body and text[:7] != "[Image:" else _NOTHING


def _in_block(block: Json, is_signed: bool) -> Speech:
    if block.get("type") in ("image", "document"):
        return Speech(Kind.WORDS, f"[{block['type']}]")
    if block.get("type") != "text":
        return _NOTHING
    text = as_text(block.get("text"))
    if found := _MEDIUM_STUB.fullmatch(text):
        return Speech(Kind.WORDS, f"[{found[1]}]")
    if is_signed and not (_COMMAND.match(text) or _SHELL.fullmatch(text) or _OPENING.match(text)):
        return Speech(Kind.WORDS, _without_last_reminders(text))
    return _framed(text)


def _framed(text: str) -> Speech:
    """Tell a text by the frame that the client put around it."""
    if found := _INTERRUPTION.match(text):
        rest = _framed(text[found.end() :].lstrip())
        return rest if rest.label else Speech(Kind.INTERRUPTION, rest.words)
    if _HOOK_DEMAND.match(text):
        return Speech(Kind.HOOK_DEMAND, text)
    if _CLIENT_NOTE.match(text):
        return _NOTHING
    if _AGENT_LEAD.match(text):
        return Speech(Kind.AGENT_MESSAGE, text)
    if _TASK_JSON.match(text):
        return Speech(Kind.TASK_NOTICE, text)
    return _tagged_text(text) if "<" in text else Speech(Kind.WORDS, text)


def _tagged_text(text: str) -> Speech:
    if _COMMAND.match(text):
        return _command(text)
    if found := _SHELL.fullmatch(text):
        return Speech(Kind.WORDS, f"!{found[1]}")
    if _OUTPUT.match(text):
        return Speech(Kind.COMMAND_OUTPUT, text)
    if (found := _ENVELOPE.match(text)) and f"</{found[1]}>" in text:
        after = text.rpartition(f"</{found[1]}>")[2].strip()
        return Speech(Kind.DOUBTFUL, after) if after else Speech(Kind.AGENT_MESSAGE, text)
    rest, closers = text, []
    while opening := _OPENING.match(rest):
        _, closer, after = rest[opening.end() :].partition(f"</{opening[1]}>")
        if not closer:
            break
        closers.append(closer)
        rest = _NOTICE_TRAILER.sub("", after, 1) if opening[1].endswith("notification") else after
    words = _without_last_reminders(rest)
    if not closers:
        return Speech(Kind.WORDS, words)
    if not words.strip():
        return Speech(Kind.TASK_NOTICE, text) if "notification" in closers[0] else _NOTHING
    # What a frame holds can close it early, and then the true end comes later.
    if any(closer in rest for closer in closers):
        return Speech(Kind.DOUBTFUL, words.strip())
    return _framed(words.strip()) if not _OPENING.match(words) else Speech(Kind.WORDS, words)


def _without_last_reminders(text: str) -> str:
    while text.rstrip().endswith("</system-reminder>") and "\n<system-reminder>" in text:
        text = text.rpartition("\n<system-reminder>")[0].rstrip()
    return text


def _command(text: str) -> Speech:
    """The client stores its own commands name first, and those that prompt the model name last."""
    name, arguments = tagged(text, "command-name"), tagged(text, "command-args")
    is_local = text.lstrip().startswith("<command-name>") and (
        not arguments or _SETTING_COMMAND.fullmatch(name)
    )
    return Speech(Kind.LOCAL_COMMAND if is_local else Kind.WORDS, f"{name} {arguments}".strip())


def _in_results(body: Json, results: list[Json], questions: Container[str], tool: str) -> Speech:
    by_hook = as_object(body.get("permissionDecision")).get("source") == "hook"
    answered = Kind.DOUBTFUL if by_hook else Kind.WORDS  # A hook may answer, or relay an answer.
    outcome = as_object(body.get("toolUseResult"))
    asked = [result for result in results if as_text(result.get("tool_use_id")) in questions]
    if asked and (answers := as_object(outcome.get("answers"))):
        notes = as_object(outcome.get("annotations"))
        lines = (
            " ".join(["Asked:", question, "Answered:", *strings(answer), *_note(notes, question)])
            for question, answer in answers.items()
        )
        return Speech(answered, "\n".join(lines))
    errors = [content_text(result.get("content")) for result in results if result.get("is_error")]
    if not by_hook and (feedback := as_text(body.get("userFeedback"))):
        return Speech(Kind.REFUSAL if errors else Kind.WORDS, _feedback(feedback))
    if errors and by_hook and "toolDenialKind" in body:
        return Speech(Kind.HOOK_DEMAND, "\n".join(errors))
    said = [content_text(result.get("content")) for result in asked if not result.get("is_error")]
    refusals = [s for error in errors if (s := _in_error(body, error, tool)) is not _NOTHING]
    text = "\n".join(filter(None, [*said, *(refusal.text for refusal in refusals)]))
    if refusals:
        return Speech(refusals[0].kind, text)
    return Speech(answered, text) if text else _NOTHING


def _in_error(body: Json, error: str, tool: str) -> Speech:
    decision = as_object(body.get("permissionDecision"))
    found = _FEEDBACK.match(error)
    feedback = _feedback(_without_last_reminders(found[1])) if found else ""
    if (
        decision.get("source") in ("user_reject", "user_abort")
        or body.get("toolDenialKind") == "user-rejected"
        or body.get("toolUseResult") == "User rejected tool use"
    ):
        # A program that hosts the client passes on the user's reason with no frame.
        is_bare = body.get("holdsPersonsWords") and not _REFUSED.match(error)
        return Speech(Kind.REFUSAL, error if is_bare else feedback)
    version = as_text(body.get("version"))
    release = tuple(map(int, re.findall(r"\d{1,6}", version)))
    if decision or (release >= _MARKS_EVERY_REFUSAL and "toolUseResult" in body):
        return _NOTHING
    if found or error.startswith("The user doesn't want to proceed"):
        return Speech(Kind.DOUBTFUL_REFUSAL, feedback)
    if tool in _FEEDBACK_TOOLS and _BARE_FEEDBACK_CLIENTS.match(version):
        text = record_text(body).strip()
        if text and not was_not_run(text) and not _looks_like_output(text, tool, version):
            return Speech(Kind.DOUBTFUL_REFUSAL, text)
    return _NOTHING


def _looks_like_output(text: str, tool: str, version: str) -> bool:
    """Other tools' own errors are wrapped, but an old client's failed command is bare too."""
    if tool not in SHELL_TOOLS:
        return bool(_SYSTEM_ERROR.match(text))
    return version.startswith("1.") or text.count("\n") > 4 or bool(_PROGRAM_OUTPUT.search(text))


def _feedback(text: str) -> str:
    """Where a person chooses to talk about the questions, the client writes the feedback."""
    if not _ABOUT_QUESTIONS.match(text):
        return text
    answers = _LISTED_ANSWER.findall(text)
    return "\n".join(
        f"Asked: {question} Answered: {answer.strip()}" for question, answer in answers if answer
    )


def _note(annotations: Json, question: str) -> list[str]:
    note = as_text(as_object(annotations.get(question)).get("notes"))
    return [f"Note: {note}"] if note else []


def without_questions(words: str) -> str:
    """The questions that we show beside a person's answers are the assistant's words."""
    return _QUESTION.sub("", words)


def tagged(text: str, tag: str) -> str:
    """The text between the first `<tag>` and the last `</tag>`."""
    return text.partition(f"<{tag}>")[2].rpartition(f"</{tag}>")[0].strip()
