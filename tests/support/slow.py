"""Marks the slow tests by what they use, so that `tests/run --quick` can leave them out."""

import inspect
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType

import pytest

from tests.support import shared

MARKERS = {"client", "sweep", "packaging", "slow"}
# A test gets the marker if its code, a fixture or a helper of theirs names one of these.
MARKER_BY_NAME = {
    "tests.support.client.client_path": "client",
    "tests.transaction.sweep.sweep": "sweep",
}
PACKAGING = Path(__file__).resolve().parents[1] / "packaging"


def markers_for(item: pytest.Function) -> set[str]:
    arguments = list(item.callspec.params.values()) if hasattr(item, "callspec") else []
    fixtures = [each.func for own in item._fixtureinfo.name2fixturedefs.values() for each in own]
    found = set()
    for start in filter(_is_test_code, (item.function, *fixtures, *arguments)):
        found |= _markers_reached_from(start)
    has_real_session = any(
        isinstance(value, Path) and value.is_relative_to(shared.SESSIONS) for value in arguments
    )
    if has_real_session or shared.needs_sessions.mark in item.iter_markers():
        found.add("sweep")
    if hasattr(item.function, "hypothesis") or "seed" in item.fixturenames:
        found.add("sweep")
    if item.path.is_relative_to(PACKAGING):
        found.add("packaging")
    return found


@cache
def _markers_reached_from(start) -> set[str]:
    seen, waiting = set(), [start]
    while waiting:
        if (code := waiting.pop()) not in seen:
            seen.add(code)
            waiting += filter(_is_test_code, _used_by(code))
    names = {f"{code.__module__}.{code.__name__}" for code in seen}
    return {marker for name, marker in MARKER_BY_NAME.items() if name in names}


def _is_test_code(value) -> bool:
    is_code = inspect.isfunction(value) or inspect.isclass(value)
    return is_code and value.__module__.startswith("tests.")


def _used_by(code) -> Iterator[object]:
    """Yield a class's bases and members, or the globals that a function names."""
    if inspect.isclass(code):
        yield from (*code.__bases__, *vars(code).values())
        return
    function = code.hypothesis.inner_test if hasattr(code, "hypothesis") else inspect.unwrap(code)
    names = set(_names_in(function.__code__))
    for value in map(function.__globals__.get, names):
        yield from map(vars(value).get, names) if inspect.ismodule(value) else [value]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names_in(inner)
