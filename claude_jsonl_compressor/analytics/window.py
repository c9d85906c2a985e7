"""How large a session's window is, and where the client will compact by itself."""

import re
from typing import NamedTuple

from ..claude.store.settings import Settings
from ..claude.topology import Conversation
from ..claude.transcript.models import LARGE_WINDOW, SMALL_WINDOW
from ..claude.transcript.parsing import as_object, as_text
from .compactions import History

_FOR_THE_REPLY, _BUFFER = 20_000, 13_000  # What the client leaves free.
_LEAST_SETTING = 100_000
_PLAUSIBLE = 0.7  # An auto-compaction below this share of the window was under another one.
_WINDOW_VARIABLE, _WINDOW_SETTING = "CLAUDE_CODE_AUTO_COMPACT_WINDOW", "autoCompactWindow"
_PERCENT_VARIABLE = "CLAUDE_AUTOCOMPACT_PCT_OVERRIDE"
_NUMBER = re.compile(r"(\d{1,12}(?:\.\d+)?(?:e\d)?)([km]?)")
_UNITS = {"": 1, "k": 10**3, "m": 10**6}


class Window(NamedTuple):
    size: int
    limit: int  # Where the client compacts; with auto-compaction off, where it stops.
    compacts: bool
    set_by: list[str]  # The settings and variables that count here.


def find_window(
    conversation: Conversation, history: History, tokens: int, settings: Settings, given: int | None
) -> Window:
    """`tokens` are in use now. A `given` size stands in for all that the model implies."""
    size, set_by = (given, []) if given else _size(conversation, history, tokens, settings)
    off = [name for name in ("DISABLE_AUTO_COMPACT", "DISABLE_COMPACT") if settings.is_on(name)]
    off += ["autoCompactEnabled"] * (settings.members.get("autoCompactEnabled") is False)
    if off:
        return Window(size, _less(size, _FOR_THE_REPLY), False, set_by + off)

    chosen, names = _chosen_window(settings)
    percent = _number(settings, _PERCENT_VARIABLE)
    names += [_PERCENT_VARIABLE] * (0 < percent <= 100)
    usual = conversation.transcript.model.compaction_window
    # A session that is already past the model's usual point may fill the whole window.
    end = min(size, chosen or (size if names or given or tokens > usual else usual))
    limit = _less(end, _FOR_THE_REPLY + _BUFFER)
    if _PERCENT_VARIABLE in names:
        limit = min(limit, max(1, int(_less(end, _FOR_THE_REPLY) * percent / 100)))
    if not names and (seen := _last_automatic(history)[1]) >= end * _PLAUSIBLE:
        limit = min(limit, seen)
    return Window(size, limit, True, set_by + names)


def _less(size: int, reserve: int) -> int:
    return size - reserve if size >= _LEAST_SETTING else size * 4 // 5


def _size(
    conversation: Conversation, history: History, tokens: int, settings: Settings
) -> tuple[int, list[str]]:
    model = conversation.transcript.model
    stated = int(_number(settings, name := "CLAUDE_CODE_MAX_CONTEXT_TOKENS"))
    if stated > 1 and model.name and "claude-" not in model.name:
        return stated, [name]
    if settings.is_on(name := "CLAUDE_CODE_DISABLE_1M_CONTEXT"):
        return SMALL_WINDOW, [name]
    # An older model has a large window on request, and its replies do not say so.
    large = _asks_for_large(conversation, settings) or _peak(history, tokens) > SMALL_WINDOW
    return LARGE_WINDOW if large else model.window, []


def _asks_for_large(conversation: Conversation, settings: Settings) -> bool:
    transcript = conversation.transcript
    notice = next((r for r in reversed(conversation.records) if r.subtype == "model"), None)
    attachment = as_object(transcript.body(notice).get("attachment")) if notice else {}
    name = settings.variables.get("ANTHROPIC_MODEL") or as_text(settings.members.get("model"))
    name = as_text(as_object(attachment.get("identity")).get("modelId")) or name
    stem, suffix, _ = name.lower().partition("[1m]")
    return bool(suffix) and stem in transcript.model.name


def _last_automatic(history: History) -> tuple[int, int]:
    """Its line, and the tokens that were in use."""
    found = (e for e in reversed(history.listed) if e.trigger == "auto" and e.kind != "micro")
    return next(((entry.line, entry.before) for entry in found if entry.before), (0, 0))


def _peak(history: History, tokens: int) -> int:
    """The most that was in use, at or since the last auto-compaction."""
    line, before = _last_automatic(history)
    later = [reply.context for reply in history.measured if reply.line > line]
    later += [e.before or 0 for e in history.listed if e.line > line and e.trigger]
    # An estimate on top of a nearly full small window is no sign of a large one.
    return max([before, *later]) if later else max(before, tokens)


def _chosen_window(settings: Settings) -> tuple[int, list[str]]:
    if stated := int(_number(settings, _WINDOW_VARIABLE)):
        return max(stated, _LEAST_SETTING), [_WINDOW_VARIABLE]
    member = settings.members.get(_WINDOW_SETTING)
    if type(member) is int and member >= _LEAST_SETTING:
        return member, [_WINDOW_SETTING]
    return 0, []


def _number(settings: Settings, variable: str) -> float:
    """0 where the client would ignore it."""
    found = _NUMBER.match(settings.variables.get(variable, "").strip().lower().replace(",", ""))
    return float(found[1]) * _UNITS[found[2]] if found else 0
