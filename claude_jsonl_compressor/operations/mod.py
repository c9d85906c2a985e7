"""What the mod asks and what it is told: one JSON object each way, as hooks/mod.ts has them."""

import time
from pathlib import Path

from ..claude.transcript.parsing import Json, as_list, as_object, as_text
from ..errors import CompressorError
from ..findings import Refusal

# The client writes the session every tenth of a second. What hangs on its last row may come last.
_WRITE_DELAY = 0.25
# Not listed in the manifest, where that would stop older clients from loading the plugin.
_OPTIONS = ("recap", "summary", "client")
_REPLY_TOKENS = 32_000
# The client adds this row when it resumes an unfinished turn, and writes it only later.
_FILLER = ["assistant", "No response requested."]


class _NeedsModel(Exception):
    """Ends this run. The mod asks the model, and starts another with all the replies so far."""


def answer(question: Json) -> Json:
    try:
        if question["ask"] == "recall":
            from .recall_tool import answer_recall

            return answer_recall(question)
        return _compact(question)
    except Refusal as error:
        return {"declined": f"{error.cause} `cjc validate` says what helps."}
    except CompressorError as error:
        return {"declined": error.cause}


def _compact(question: Json) -> Json:
    from .compact import CompactionAsked, compact

    session = Path(question["session"])
    time.sleep(min(max(question["at"] / 1000 + _WRITE_DELAY - time.time(), 0), _WRITE_DELAY))
    focus = as_text(question.get("instructions")).strip()
    by_model = question["option"] == "summary" or bool(focus and question["trigger"] == "manual")
    replies = iter(as_list(question.get("replies")))

    def replayed(prompt: str) -> str:
        if (reply := next(replies, None)) is None:
            raise _NeedsModel(prompt)
        return as_text(reply)

    context = question["context"]
    breakdown = as_object(context.get("breakdown"))
    used = (each for each in as_list(breakdown.get("categories")) if each["kind"] == "used")
    request = CompactionAsked(
        session=session,
        handles=[handle for handle, *said in question["rows"] if said != _FILLER],
        threshold=breakdown.get("autoCompactThreshold") or context["window"],
        overhead=sum(each["tokens"] for each in used if each.get("id") != "messages"),
        in_use=context.get("tokens") or 0,
        focus=focus if by_model else "",
    )
    try:
        done = compact(request, replayed if by_model else None)
    except _NeedsModel as need:
        from ..model_summary.summarizers.base import SYSTEM_PROMPT

        return {"ask": {"system": SYSTEM_PROMPT, "prompt": str(need), "maxTokens": _REPLY_TOKENS}}
    how = "a summary checked against the session" if by_model else "a recap and no model call"
    line = (
        f"Compacted from about {done.tokens_before:,} to {done.tokens_after:,} tokens, with {how}."
    )
    if question["option"] not in _OPTIONS:
        line += f" The option `compaction` must be one of: {', '.join(_OPTIONS)}."
    return {"rows": done.rows, "line": line}
