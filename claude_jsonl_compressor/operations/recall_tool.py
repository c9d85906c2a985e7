"""The `recall` tool that the mod gives the model."""

import re
from pathlib import Path

from ..claude.store.environment import Environment
from ..claude.transcript.labels import with_label
from ..claude.transcript.parsing import Json, as_text
from ..errors import CompressorError, UsageError
from ..history.rounds import origin_of
from ..retrieval.anchors import AnchorNotLive, AnchorUnknown
from ..retrieval.corpus import Filters
from .files import explained_io
from .recall import RecallRequest, recall_from, recall_text
from .running import RunningSession, open_running

_TYPES = {
    **dict.fromkeys(("query", "anchor", "speaker", "tool_name", "file"), str),
    "around": int,
    "page": int,
    "errors": bool,
    "limit": int,
}
_INCOMPLETE = (
    "warning: This session's file lacks some of its messages. If it was deleted or replaced while "
    "the session ran, this answer is incomplete, and older anchors name other records."
)


def answer_recall(question: Json) -> Json:
    try:
        session = RunningSession(Path(question["session"]), as_text(question.get("agentId")))
        return {"text": _recalled(session, question["input"], as_text(question.get("call")))}
    except CompressorError as error:
        return {"declined": re.sub(r"--(?=[a-z])", "", str(error).replace("--tool", "--tool_name"))}


@explained_io()
def _recalled(session: RunningSession, given: Json, call: str) -> str:
    request, env, path = _request(given), Environment.current(), session.file
    if not path.exists():
        raise UsageError(f"This session's file is gone, so nothing can be recalled: {path}")
    # The call itself marks this client's branch, where another client writes to the file too.
    calls = [call] if call else []
    with open_running(session, calls, calls) as history:
        is_lacking = call and not any(call in record.calls for record in reversed(history.records))
        is_incomplete = is_lacking or (not history.rounds and history.cut_off)
        try:
            text = recall_text(recall_from(history, path, request, env), as_tool=True)
        except (AnchorUnknown, AnchorNotLive) as error:
            if is_incomplete:
                raise UsageError(f"{error}\n{_INCOMPLETE}") from error
            raise
        if is_incomplete:
            text += f"\n{_INCOMPLETE}"
        return with_label(text, "recall", origin_of(history.conversation, path, history.present))


def _request(arguments: Json) -> RecallRequest:
    given = {name: value for name, value in arguments.items() if value not in (None, "")}
    if "tool" in given:  # Its name over MCP. The client keeps it out of a mod's schema.
        given.setdefault("tool_name", given.pop("tool"))
    if unknown := ", ".join(sorted(given.keys() - _TYPES.keys())):
        raise UsageError(f"recall does not take {unknown}. It takes {', '.join(_TYPES)}.")
    for name, value in given.items():
        if type(value) is not (wanted := _TYPES[name]):
            raise UsageError(f"{name} must be of type {wanted.__name__}.")
    speaker, tool, file = (given.pop(name, None) for name in ("speaker", "tool_name", "file"))
    return RecallRequest(filters=Filters(speaker, tool, given.pop("errors", False), file), **given)
