"""Keeps Ctrl-C, SIGTERM and SIGHUP from making the exit status lie.

During a write a signal is only noted, and acted on where stopping is safe. Once something is
committed it is dropped: "interrupted" would be false, and the run is about to end anyway.
Python delivers signals to the main thread alone, so on any other all of this does nothing.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from ..errors import Interrupted

_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


@dataclass(slots=True)
class _Watch:
    deferrals: int = 0
    pending: bool = False
    committed: bool = False
    rolled_back: bool = False

    def on_signal(self, *_: object) -> None:
        if not self.deferrals and not self.committed:
            raise KeyboardInterrupt
        self.pending = True


class _PerThread(threading.local):
    watch: _Watch | None = None


_current = _PerThread()


@contextmanager
def _watching(deferrals: int) -> Iterator[_Watch]:
    if watch := _current.watch:
        watch.deferrals += deferrals
        try:
            yield watch
        finally:
            watch.deferrals -= deferrals
        return
    watch = _Watch(deferrals)
    try:
        _current.watch = watch
        with ExitStack() as handlers:
            for number in _catchable_signals():
                handlers.callback(signal.signal, number, signal.signal(number, watch.on_signal))
            yield watch
    finally:
        _current.watch = None


def _catchable_signals() -> list[int]:
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers = [getattr(signal, name) for name in _SIGNALS if hasattr(signal, name)]
    # Respect nohup, and a handler set outside Python, which could not be put back.
    return [n for n in numbers if signal.getsignal(n) not in (signal.SIG_IGN, None)]


@contextmanager
def deferred_interrupts() -> Iterator[None]:
    """Make a block of writes one unit, such as a replacement and its report.

    Until the block's first write is published, a signal raises `Interrupted` at the next safe
    point. After that the block runs to its end and the signal is dropped. Blocks may nest.
    """
    with _watching(deferrals=1):
        yield
        stop_if_interrupted()


@contextmanager
def interruptible_until_commit() -> Iterator[None]:
    """Wrap a whole command, so that it also gets to print its result and return its status.

    Outside `deferred_interrupts`, each signal raises `KeyboardInterrupt` at once, until a
    session, fork, backup or deferred block is committed. From then on signals are dropped.
    """
    with _watching(deferrals=0):
        yield


def stop_if_interrupted() -> None:
    watch = _current.watch
    if watch and watch.pending and not watch.committed:
        watch.pending = False
        raise Interrupted("Interrupted. The session was not changed.")


def is_deferring() -> bool:
    return bool(_current.watch and _current.watch.deferrals)


def mark_committed() -> None:
    if _current.watch:
        _current.watch.committed = True


def mark_rolled_back() -> None:
    if _current.watch:
        _current.watch.rolled_back = True


def has_committed() -> bool:
    """Whether this run has changed something, so that exit status 1 would be false."""
    watch = _current.watch
    return bool(watch and watch.committed and not watch.rolled_back)
