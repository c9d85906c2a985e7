"""What the mod asks and what it is told: one JSON object each way, as hooks/ has them."""

import time
from pathlib import Path
from typing import TYPE_CHECKING

from ..claude.transcript.parsing import Json, as_list, as_object, as_text
from ..errors import CompressorError
from ..findings import Refusal
from ..options import DEFAULT_RECAP_TOKENS
from ..text import counted, one_line

if TYPE_CHECKING:
    from .compact import Compacted, CompactionRequest

# The client writes the session every tenth of a second. What hangs on its last row may come last.
_WRITE_DELAY = 0.25
# Not listed in the manifest, where that would stop older clients from loading the plugin.
_OPTIONS = ("recap", "summary", "client")
_LEAST_TOKENS = 1000
_REPLY_TOKENS = 32_000
_LONGEST_LINE = 300
# The client adds this row when it resumes an unfinished turn, and writes it only later.
_FILLER = ["assistant", "No response requested."]


class _NeedsModel(Exception):
    """Ends this answer. The mod asks the model, and then us again with all the replies so far."""


def answer(question: Json) -> Json:
    try:
        if question["ask"] == "recall":
            from .recall_tool import answer_recall

            return answer_recall(question)
        if question["ask"] in ("pin", "unpin", "look-up", "uncompact", "idle", "pickup"):
            from .commands import answer_command

            return answer_command(question, _keep_tokens(question))
        return _compact(question)
    except Refusal as error:
        return {"declined": f"{one_line(error.cause, _LONGEST_LINE)} `cjc validate` says more."}
    except CompressorError as error:
        # A refused summary lists its faults below its first line.
        return {
            "declined": one_line(error.cause.replace(":\n", ".\n").split("\n")[0], _LONGEST_LINE)
        }


def _compact(question: Json) -> Json:
    from ..model_summary.summarizers import SYSTEM_PROMPT, CutOff
    from .compact import compact

    # Left to choose, the client keeps its last step, with all that hangs on it.
    if question.get("kept") is not None or not question.get("rows"):
        asked_at = question.get("at", time.time() * 1000) / 1000
        time.sleep(min(max(asked_at + _WRITE_DELAY - time.time(), 0), _WRITE_DELAY))
    replies = map(as_object, as_list(question.get("replies")))

    def replayed(prompt: str) -> str:
        if (reply := next(replies, None)) is None:
            raise _NeedsModel(prompt)
        if reply.get("isCut"):
            raise CutOff("The model's summary was cut off.", "")
        return as_text(reply.get("text"))

    request = _request(question)
    try:
        done = compact(request, replayed if request.kind == "summary" else None)
    except _NeedsModel as need:
        return {"model": {"system": SYSTEM_PROMPT, "prompt": str(need), "maxTokens": _REPLY_TOKENS}}
    return {"text": done.text, "kept": done.kept, "line": _line(question, done)}


def _request(question: Json) -> "CompactionRequest":
    from .commands import ContextUse
    from .compact import CompactionRequest
    from .running import RunningSession

    use = ContextUse.of(question)
    trigger = question.get("trigger")
    restated = as_list(question.get("restated"))
    return CompactionRequest(
        session=RunningSession(Path(question["session"]), as_text(question.get("agentId"))),
        kind=question["kind"],
        handles=[row[0] for row in as_list(question.get("rows")) if row[0] and row[1:] != _FILLER],
        kept=question.get("kept"),
        is_automatic=trigger == "auto",
        threshold=use.threshold,
        overhead=use.overhead,
        in_use=use.in_use,
        instructions=as_text(question.get("instructions")).strip(),
        # After /compact the client repeats it itself.
        hook_output="" if trigger == "manual" else as_text(question.get("hookOutput")),
        keep_tokens=_keep_tokens(question) or DEFAULT_RECAP_TOKENS,
        restated=[text for kind, text in restated if kind.startswith("hook_")],
        restored="\n".join(text for kind, text in restated if not kind.startswith("hook_")),
    )


def _keep_tokens(question: Json) -> int | None:
    """Return None for a value that cannot be used. A limit in the manifest would stop the mod."""
    wanted = question.get("keepTokens", DEFAULT_RECAP_TOKENS)
    return int(wanted) if isinstance(wanted, int | float) and wanted >= _LEAST_TOKENS else None


def _line(question: Json, done: "Compacted") -> str:
    """The one line that the user sees."""
    if question["kind"] == "words":
        return ""
    if question["kind"] == "joined":
        added = "a recap" if done.kind == "joined" else "your own words"
        return f"Claude Code wrote the summary that you asked for, with {added} beside it."
    words = done.words
    said = counted(len(words.messages), "message")
    if words.left_out:
        said = f"{len(words.messages):,} of {len(words.messages) + words.left_out:,} messages"
    kept = [f"{said} of yours" + (f" ({words.shortened:,} shortened)" if words.shortened else "")]
    kept += [counted(done.files, "file")] if done.files else []
    kept += [counted(done.steps, "recent step")] if done.steps else []
    how = "a checked summary" if done.kind == "summary" else "no model call"
    line = (
        f"Compacted from about {done.tokens_before:,} to {done.tokens_after:,} tokens, with {how}. "
        f"Kept: {', '.join(kept)}."
    )
    if _keep_tokens(question) is None:
        line += f" The option `keepTokens` must be a number from {_LEAST_TOKENS:,} up."
    if question["option"] not in _OPTIONS:
        line += f" The option `compaction` must be one of: {', '.join(_OPTIONS)}."
    return line
