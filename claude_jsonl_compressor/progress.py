"""Long work reports here; whoever cares (the command line) listens."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Listener:
    """Ignores everything; subclass it to show progress."""

    def advance(self, task: str, done: int, total: int) -> None:
        pass

    def announce(self, message: str) -> None:
        pass


_SILENT = Listener()
_current: ContextVar[Listener] = ContextVar("listener")


def listener() -> Listener:
    return _current.get(_SILENT)


@contextmanager
def listening(new: Listener) -> Iterator[None]:
    token = _current.set(new)
    try:
        yield
    finally:
        _current.reset(token)
