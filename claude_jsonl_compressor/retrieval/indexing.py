"""Reads sessions into search's index."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ..claude.store.head_and_tail import read_ends
from ..claude.store.subagents import agents_folder
from ..claude.transcript.errors import LimitExceeded, NotASession
from ..claude.transcript.parsing import content_span
from ..claude.transcript.reader import open_outline
from ..claude.transcript.record_types import REANNOUNCED_ATTACHMENTS
from ..errors import CompressorError, FileAccessError
from ..history import History, open_file
from ..history.linked import Links
from ..history.secrets import messages_with_secrets
from ..history.sources import Places, SourceGone
from ..history.stored import HISTORY_MISSING
from ..history.titles import title_of
from ..progress import Listener, listener, listening
from ..text import one_line
from .blocks import Block, Place, checksum
from .corpus import Corpus, weight_of
from .excerpts import searchable_text
from .index import Facts, Index, signature_of, source_key
from .query import folded

_SAVE_EVERY = 200 << 20  # Bytes. An interrupted first run keeps most of its work.
_WORTH_ANNOUNCING = 50 << 20  # Bytes.
_ASCII = bytes(range(128))
_ESCAPED_LETTER = re.compile(rb"\\u00[3-7]")
_TITLE_CHARACTERS = 400  # More than is shown, so that a secret is masked before it is cut.


def index_sessions(index: Index, paths: list[Path], projects_dir: Path) -> None:
    stale = {path: _size(path) for path in paths}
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


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _read(index: Index, path: Path, projects_dir: Path) -> None:
    # Taken before the read, so a file that grows meanwhile is read again next time.
    watched = {str(each): signature_of(each) for each in (path, agents_folder(path))}
    try:
        with open_file(Places(path, projects_dir)) as history:
            corpus = Corpus.of(history)
            facts = _facts(path, history, corpus, watched)
            index.put(str(path), _blocks_with_subagents(corpus, facts), facts)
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


def _blocks_with_subagents(corpus: Corpus, facts: Facts) -> Iterator[Block]:
    """A subagent's transcript counts as part of each session in which its call is live."""
    yield from blocks_of(corpus)
    for link in Links(corpus.history.whole(), has_sessions=False):
        own = Corpus.of(link.history)
        facts.subagents[link.name] = link.about
        _note_files(facts, own.history, link.name)
        yield from blocks_of(own, link.name)


def _note_files(facts: Facts, history: History, subagent: str = "") -> None:
    for source in history.sources:
        facts.sources[source_key(subagent, source.round)] = str(source.path)
        # A file that has grown since it was read matches no signature.
        is_as_read = _size(source.path) == source.transcript.fingerprint.size
        has_grown = subagent and source is history.session and not is_as_read
        facts.watched.setdefault(
            str(source.path), "grown" if has_grown else signature_of(source.path)
        )
    for round_ in history.missing:  # It is watched for the day that it is put back.
        facts.watched.setdefault(round_.source_path, signature_of(round_.source_path))
    facts.secrets += [
        (source_key(subagent, m.round), m.record.offset, m.record.length)
        for m in messages_with_secrets(history)
    ]


def _facts(path: Path, history: History, corpus: Corpus, watched: dict[str, str]) -> Facts:
    session, facts = history.conversation, Facts(dict(watched))
    facts.title = one_line(title_of(path, session), _TITLE_CHARACTERS)
    facts.directory = read_ends(path).directory() or ""
    _note_files(facts, corpus.history)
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


# What was said is searched for most often, and smaller blocks tell better where words meet.
_TALK_CHARACTERS = 4000
_TOOL_CHARACTERS = 20_000
_TALK = ("user", "assistant", "handoff")


def blocks_of(corpus: Corpus, subagent: str = "") -> Iterator[Block]:
    """Cut blocks from the start, so that a session which grows keeps all but its last two."""
    talk, tools = _Filling(True), _Filling(False)
    for at, record in enumerate(corpus.records):
        if record.subtype in REANNOUNCED_ATTACHMENTS:  # Much the same in every session.
            continue
        content = corpus.content(at)
        if not (text := searchable_text(content)):
            continue
        speaker = corpus.speaker(at)
        place = Place(
            corpus.anchor(at).round or 0,
            *record[:3],
            len(text),
            checksum(text),
            speaker,
            corpus.tool(at),
            corpus.failed(at),
            weight_of(record, text),
            text if speaker == "handoff" else "",
            subagent,
            0 if speaker == "handoff" else _spelled_out(corpus, at, text),
        )
        filling = talk if speaker in _TALK else tools
        filling.add(record.uuid, text, content.time, place)
        if filling.size >= (_TALK_CHARACTERS if filling is talk else _TOOL_CHARACTERS):
            yield filling.take()
    yield from (filling.take() for filling in (talk, tools) if filling.size)


def _spelled_out(corpus: Corpus, at: int, text: str) -> int:
    line = corpus.history.source_at(at).transcript.whole_line(corpus.records[at])
    # Case folding makes plain letters of a few others, such as "ss" of "ß".
    others = (
        "" if text.isascii() else text.encode(errors="replace").translate(None, _ASCII).decode()
    )
    if _ESCAPED_LETTER.search(line) or folded(others).encode("ascii", "ignore"):
        return 0
    return content_span(line)[1] if corpus.records[at].results else len(line)


class _Filling:
    def __init__(self, is_talk: bool) -> None:
        self._is_talk = is_talk
        self._empty()

    def _empty(self) -> None:
        self.size, self._newest = 0, ""
        self._names: list[str] = []
        self._texts: list[str] = []
        self._places: list[Place] = []

    def add(self, uuid: str, text: str, time: str, place: Place) -> None:
        self.size += len(text)
        self._newest = max(self._newest, time)
        self._names.append(f"{uuid} {len(text)} {place.checksum}")
        self._texts.append(text)
        self._places.append(place)

    def take(self) -> Block:
        key = hashlib.sha256(ascii(self._names).encode()).digest()[:16]
        block = Block(key, self._is_talk, "\n".join(self._texts), self._newest, self._places)
        self._empty()
        return block
