"""The `recall` tool that the mod gives the model."""

import re
from pathlib import Path

from ..claude.store import Environment
from ..claude.transcript.labels import with_label
from ..claude.transcript.parsing import Json, as_text
from ..errors import CompressorError, UsageError
from ..history.rounds import origin_of
from ..retrieval.corpus import Filters
from .files import explained_io
from .recall import RecallRequest, recall_from, recall_text
from .running import RunningSession, open_running

_TYPES = {
    **dict.fromkeys(("query", "anchor", "speaker", "tool_name", "file"), str),
    "around": int,
    "page": int,
    "errors": bool,
}


def answer_recall(question: Json) -> Json:
    try:
        given = question["input"]
        session = RunningSession(Path(question["session"]), as_text(given.get("agentId")))
        return {"text": _recalled(session, given)}
    except CompressorError as error:
        return {"declined": re.sub(r"--(?=[a-z])", "", str(error).replace("--tool", "--tool_name"))}


@explained_io()
def _recalled(session: RunningSession, given: Json) -> str:
    request, env, path = _request(given), Environment.current(), session.file
    if not path.exists():
        raise UsageError(f"This session's file is gone, so nothing can be recalled: {path}")
    # The call itself marks this client's branch, where another client writes to the file too.
    call = [*filter(None, [as_text(given.get("tool_use_id"))])]
    with open_running(session, call, call) as history:
        text = recall_text(recall_from(history, path, request, env), as_tool=True)
        return with_label(text, "recall", origin_of(history.conversation, path, history.present))


def _request(arguments: Json) -> RecallRequest:
    given = {k: v for k, v in arguments.items() if k in _TYPES and v not in (None, "")}
    for name, value in given.items():
        if type(value) is not (wanted := _TYPES[name]):
            raise UsageError(f"{name} must be of type {wanted.__name__}.")
    # The client keeps the name `tool` for itself.
    speaker, tool, file = (given.pop(name, None) for name in ("speaker", "tool_name", "file"))
    return RecallRequest(filters=Filters(speaker, tool, given.pop("errors", False), file), **given)
