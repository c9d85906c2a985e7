"""A session as the client that has it open sees it. The file lags, and may have other writers."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..claude.store.environment import Environment
from ..claude.topology import Conversation, load
from ..claude.topology.graph import Graph
from ..claude.transcript.following import follower_of
from ..claude.transcript.reader import FOR_READING, Transcript
from ..claude.transcript.record import Flag, Record, Thread
from ..errors import CompressorError
from ..history import History, open_history
from ..history.sources import Places
from ..options import Selection

_LAG_SECONDS, _POLL_SECONDS = 2.0, 0.03


class SessionLags(CompressorError):
    """Inside Claude Code: the session file lacks messages that the client holds."""

    code = "session-lags"


class RunningSession(NamedTuple):
    """One conversation of a running client."""

    path: Path  # Of the main conversation's file.
    agent_id: str = ""  # Names a subagent's conversation in place of that.

    @property
    def file(self) -> Path:
        if not self.agent_id:
            return self.path
        folder, name = self.path.with_suffix("") / "subagents", f"agent-{self.agent_id}.jsonl"
        # A workflow's agents lie in folders of their own.
        return (
            folder / name if (folder / name).exists() else next(folder.rglob(name), folder / name)
        )


@contextmanager
def open_running(
    session: RunningSession, held: Sequence[str] = (), awaited: Sequence[str] = ()
) -> Iterator[History]:
    """Open the branch that ends in the newest of `held`, the client's uuids or tool ids.

    The pointer cannot tell: a rewind reaches the file only with the next prompt. This waits a
    moment for the `awaited` ones to be written.
    """
    path, thread = session.file, Thread.SUBAGENT if session.agent_id else Thread.MAIN
    follow = follower_of(session.path).open
    places = Places(path, Environment.current().projects_dir, opener=follow)
    deadline = time.monotonic() + _LAG_SECONDS
    size = None
    while True:
        with follow(path, size, FOR_READING, thread=thread) as transcript:
            if size is None and (boundary := _unfinished_boundary(transcript)):
                size, deadline = boundary.offset, 0
                continue
            is_written = all(_newest(transcript, [name]) for name in awaited)
            if is_written or not _grows(path, transcript.fingerprint.size, deadline):
                with open_history(_branch(transcript, held), places) as history:
                    yield history
                return
        del transcript


def _unfinished_boundary(transcript: Transcript) -> Record | None:
    """That of the compaction under way, which may be written before its summary is."""
    for record in reversed(transcript.records):
        if record.flags & Flag.BOUNDARY:
            return record
        if record.is_message:
            break
    return None


def _grows(session: Path, size: int, deadline: float) -> bool:
    while time.monotonic() < deadline:
        if session.stat().st_size != size:
            return True
        time.sleep(_POLL_SECONDS)
    return False


def _newest(transcript: Transcript, names: Sequence[str]) -> Record | None:
    places = {name: at for at, name in enumerate(names)}
    best, found = -1, None
    for record in reversed(transcript.records if names else []):
        if record.is_message:
            place = max(places.get(name, -1) for name in (record.uuid, *record.calls))
            if place > best:
                best, found = place, record
            if best == len(names) - 1:
                break
    return found


def _branch(transcript: Transcript, held: Sequence[str]) -> Conversation:
    """With no message to go by, the branch that was last written to."""
    if message := _newest(transcript, held):
        leaf = _last_below(transcript, message).uuid
        selection, graph = Selection(resume_leaf=leaf), Graph(transcript, rewound_to=leaf)
        conversation = load(transcript, selection, graph)
        # After a resume, the client holds a compaction again that a rewind had undone.
        absent = set(held).difference(record.uuid for record in conversation.records)
        return conversation if absent.isdisjoint(graph.nodes) else load(transcript, selection)
    conversation = load(transcript)
    if conversation.errors and conversation.graph.newest:
        return load(transcript, Selection(resume_leaf=conversation.graph.newest.uuid))
    return conversation


def _last_below(transcript: Transcript, message: Record) -> Record:
    """The message, or the last of the notices that hang on it."""
    leaf, below = message, {message.uuid}
    for record in transcript.records[message.line :]:
        is_notice = not record.is_message or record.flags & (Flag.META | Flag.SYNTHETIC)
        if record.parent in below and record.uuid and is_notice:
            below.add(record.uuid)
            if record.is_on_thread:
                leaf = record
    return leaf
