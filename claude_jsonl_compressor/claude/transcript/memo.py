"""What was worked out from a file's records, kept so that only new ones need be looked at."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from functools import partial
from itertools import chain, islice
from operator import attrgetter
from typing import Any, TypeVar

from .record import Record

_State = TypeVar("_State")
_KIND = attrgetter("flags", "type", "subtype", "tools")


class Topics(dict[Hashable, Any]):
    def of(self, topic: Hashable, new: Callable[[], _State]) -> _State:
        if topic not in self:
            self[topic] = new()
        state: _State = self[topic]
        return state


class Memo:
    """A memo lasts for as long as its file only grows. Nothing in it may refer to an open file."""

    def __init__(self, *, is_kept: bool = False) -> None:
        self.is_kept = is_kept  # Whether later questions will have it too.
        self.topics = Topics()
        self.texts = Topics()  # Copies of the file's text. They are large, and may be dropped.

    def fold(
        self,
        topic: Hashable,
        records: list[Record],
        new: Callable[[], _State],
        extend: Callable[[_State, int], object],
        given: object = None,
    ) -> _State:
        """Return a state that has seen all `records`. `extend` enters those from a place on.

        The last state goes on if its records are the first of these, and all else that it depends
        on, which is `given`, is equal. Otherwise a `new` one begins.
        """
        seen, was_given, last = self.topics.pop(topic, ([], None, None))
        state: _State = last
        start = len(seen)
        if self.is_kept:  # To grow a list of our own and compare is far quicker than to slice.
            seen += records[start:]
        if not (start and was_given == given and (seen is records or seen == records)):
            seen, start, state = list(records) if self.is_kept else records, 0, new()
        if start < len(records):
            extend(state, start)
        self.topics[topic] = seen, given, state
        return state

    def kinds(self, topic: Hashable, records: list[Record]) -> "KindIndex":
        return self.fold(
            topic, records, KindIndex, lambda kinds, start: kinds.extend(records, start)
        )


class KindIndex:
    """Where the records of each kind stand in a list, so that rare ones are found at once."""

    def __init__(self) -> None:
        self._places: dict[tuple[int, str, str, tuple[str, ...]], array[int]]
        self._places = defaultdict(partial(array, "I"))

    def extend(self, records: list[Record], start: int) -> None:
        places = self._places
        for at, kind in enumerate(map(_KIND, islice(records, start, None)), start):
            places[kind].append(at)

    def has(self, flags: int = 0, kind: str | None = None, tools: Collection[str] = ()) -> bool:
        return bool(self._matching(flags, kind, tools))

    def places(
        self, flags: int = 0, kind: str | None = None, tools: Collection[str] = ()
    ) -> list[int]:
        """Find the records with one of the flags, this type or subtype, or one of the tools."""
        return sorted(chain.from_iterable(self._matching(flags, kind, tools)))

    def of_type(self, wanted: str) -> list[int]:
        own = (places for (_, type_, _, _), places in self._places.items() if type_ == wanted)
        return sorted(chain.from_iterable(own))

    def _matching(self, flags: int, kind: str | None, tools: Collection[str]) -> "list[array[int]]":
        return [
            places
            for (own, type_, subtype, called), places in self._places.items()
            if own & flags
            or kind in (type_, subtype)
            or (tools and any(t in tools for t in called))
        ]
