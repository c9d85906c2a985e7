"""Regular expressions that cost little where they are not needed, as most are not in most runs."""

import re
from collections.abc import Callable
from typing import Any, AnyStr, cast


def lazy_pattern(source: AnyStr, flags: int = 0) -> "re.Pattern[AnyStr]":
    """Like `re.compile`. Call the result's methods: the functions of `re` do not take it."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(source, flags))


class _LazyPattern:
    def __init__(self, source: str | bytes, flags: int) -> None:
        self.pattern, self._flags = source, flags

    def __getattr__(self, name: str) -> Any:
        member = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, member)  # Later uses cost no more than a compiled pattern's.
        return member


def any_word(words: str) -> Callable[[str], bool]:
    """Return a test for one of these whole words. Most texts lack even their letters in a row."""
    listed = words.split()
    whole = lazy_pattern(rf"\b(?:{'|'.join(listed)})\b")
    return lambda text: any(map(text.__contains__, listed)) and bool(whole.search(text))
