"""Bringing search's index up to date with the files."""

import os
from contextlib import suppress
from pathlib import Path

from ..claude.topology import load
from ..claude.transcript import FOR_READING, open_outline, open_transcript
from ..claude.transcript.errors import LimitExceeded, NotASession
from ..errors import CompressorError, FileAccessError
from ..fingerprint import file_signature
from ..history import History, open_history
from ..history.sources import Places, SourceGone
from ..history.stored import HISTORY_MISSING
from ..history.titles import title_of
from ..progress import Listener, listener, listening
from ..text import one_line
from .blocks import blocks_of
from .corpus import Corpus
from .index import Facts, Index

_SAVE_EVERY = 200 << 20  # An interrupted first run keeps most of its work.
_WORTH_ANNOUNCING = 50 << 20
_TITLE_CHARACTERS = 400  # More than is shown, so that a secret is masked before it is cut.


def refresh(index: Index, paths: list[Path], projects_dir: Path) -> int:
    """Returns how many of the sessions had to be read."""
    for known in index.sessions.keys() - set(map(str, paths)):
        if not _signature(known):
            index.forget(known)
    stale = {path: _size(path) for path in paths if not _is_current(index, path)}
    total, done, saved = sum(stale.values()), 0, 0
    if total >= _WORTH_ANNOUNCING:
        listener().announce(
            f"Indexing {total / 1e6:,.0f} MB. Later searches read only what is new."
        )
    for path, size in stale.items():
        listener().advance("Indexing", done, total)
        with listening(Listener()):
            _read(index, path, projects_dir)
        if (done := done + size) >= saved + _SAVE_EVERY:
            index.save()
            saved = done
    index.save()
    return len(stale)


def _is_current(index: Index, path: Path) -> bool:
    _, facts = index.sessions.get(str(path)) or (0, Facts())
    return bool(facts.watched) and all(_signature(f) == was for f, was in facts.watched.items())


def _signature(path: str | Path) -> str:
    """Empty for a file that is not there."""
    try:
        return str(file_signature(os.stat(path)))  # noqa: PTH116
    except (OSError, ValueError):
        return ""


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _read(index: Index, path: Path, projects_dir: Path) -> None:
    # Taken before the read, so a file that grows meanwhile is read again next time.
    watched = {str(path): _signature(path)}
    try:
        with (
            open_transcript(path, shortcut=FOR_READING) as transcript,
            open_history(load(transcript), Places(path, projects_dir)) as history,
        ):
            corpus = Corpus.of(history)
            index.put(str(path), blocks_of(corpus), _facts(path, history, corpus, watched))
    except LimitExceeded as error:  # It may be memory, of which the next run has more.
        index.put(str(path), [], Facts(problem=error.code, skipped=True))
    except CompressorError as error:
        harmless = isinstance(error, NotASession) and _only_lacks_messages(path)
        index.put(
            str(path), [], Facts(watched, problem="" if harmless else error.code, skipped=True)
        )
    except FileNotFoundError:
        index.forget(str(path))
    except OSError:
        index.put(str(path), [], Facts(problem=FileAccessError.code, skipped=True))


def _only_lacks_messages(path: Path) -> bool:
    """The client leaves such a file when it is closed before the first prompt."""
    with suppress(CompressorError, OSError), open_outline(path) as transcript:
        return not transcript.unreadable_lines()
    return False


def _facts(path: Path, history: History, corpus: Corpus, watched: dict[str, str]) -> Facts:
    session = history.conversation
    sources = {str(source.round): str(source.path) for source in history.sources}
    # A lost source is watched too, for the day that it is put back.
    others = [*sources.values(), *(round_.source_path for round_ in history.missing)]
    facts = Facts({other: _signature(other) for other in others} | watched, sources)
    facts.title = one_line(title_of(path, session), _TITLE_CHARACTERS)
    facts.env_files = [
        [m.round, m.record.offset, m.record.length] for m in corpus.history.env_files()
    ]
    if corpus.records:
        facts.started = corpus.time(0)
        foreign = corpus.records[0].session not in ("", path.stem)
        facts.is_fork = foreign or corpus.content(0).is_forked
    if session.errors:
        facts.problem = session.errors[0].code
    elif session.transcript.unreadable_lines():
        facts.problem = "unreadable-lines"
    elif history.missing:
        facts.problem = SourceGone.code
    elif history.cut_off:
        facts.problem = HISTORY_MISSING.code
    return facts
