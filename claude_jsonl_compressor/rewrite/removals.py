"""All that a trim could take out of a conversation, with what each removal saves and its rank."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum, StrEnum
from typing import NamedTuple

from ..claude.topology import Conversation
from ..claude.transcript.anchors import Anchor
from ..claude.transcript.exchanges import Calls
from ..claude.transcript.parts import (
    EDIT_ARGUMENTS,
    NAMING_ARGUMENTS,
    NOTE_KEY,
    AttachmentPart,
    CallPart,
    FileRange,
    Parts,
    ResultPart,
    Shortening,
    StoredCopy,
    command_of,
    file_range_of,
)
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.record_types import (
    EDITING_TOOLS,
    LISTING_ATTACHMENTS,
    PLANNING_TOOLS,
    REPEATED_ATTACHMENTS,
    REPLACED_ATTACHMENTS,
    REPORTING_TOOLS,
    SHELL_TOOLS,
    VERBATIM_TOOLS,
)
from ..claude.transcript.spans import Edit
from ..claude.transcript.tool_output import COMMITTING
from ..progress import listener
from .stubs import excerpt_stub, input_stub, medium_stub, result_stub, text_stub

# Sizes in characters.
_LEAST_GAIN = 40  # A stub that saves less costs a reader more than it is worth.
_SLIGHT = 80  # An input or an output this short leaves a stub nothing to gain.
_ERROR_EXCERPT, _REPORT_EXCERPT = 500, 1000  # This much of an error or a report always stays.
_LONGEST_ARGUMENT = 160
_LONGEST_NAME = 600  # An argument that says what the call is about may be longer.
_LONGEST_COPY = 1000  # A stored copy up to this size is not worth an edit of its own.
# Sizes in bytes. A huge stored copy loses its large members even where its result is spared.
_HUGE_COPY, _LARGEST_COPY_MEMBER = 250_000, 10_000
_SPARED = 2  # With no target, a text stays whole up to this many times its excerpt.
_PROGRESS_STEP = 10_000


class RemovalKind(StrEnum):
    THINKING = "thinking"
    ATTACHMENT = "attachments"
    LISTING = "listings"  # Those of one type go all together, or not at all.
    RESULT = "results"
    INPUT = "inputs"
    IMAGE = "images"
    NOTICE = "notices"
    COPY = "copies"  # Stored beside a result, and never sent.


class Rank(IntEnum):
    """The order in which things go, where not all must."""

    STALE = 0
    SUPERSEDED = 1  # The same text, or the same file, stands later in the session.
    ORDINARY = 2
    PASTED = 3
    PRECIOUS = 4  # Errors, subagent reports and plans.


_INPUT_RANKS = {"TodoWrite": Rank.SUPERSEDED, **dict.fromkeys(PLANNING_TOOLS, Rank.PRECIOUS)}


class Removal(NamedTuple):
    """One thing that a trim may take out of one record."""

    record: Record
    kind: RemovalKind
    rank: Rank
    tokens: int  # The tokens that it saves.
    characters: int  # The characters that it saves; 0 for thinking, which is counted apart.
    edits: Sequence[Edit] | None  # None drops the record.


def survey(
    conversation: Conversation, records: list[Record], round_: int, *, sparing: bool
) -> Iterator[Removal]:
    """Yield each possible removal but for thinking, newest first.

    `records` are the live ones, or the end of them. `sparing` leaves the newest plan, and all but
    long errors and reports.
    """
    transcript, live = conversation.transcript, conversation.records
    tools, notices = _ToolContent(transcript, live, sparing), _Notices(live, sparing)
    worth_reading = [record for record in records if _may_shrink(record, tools.slight_tokens)]
    for count, record in enumerate(reversed(worth_reading), 1):
        if count % _PROGRESS_STEP == 0:
            listener().advance("Weighing", count, len(worth_reading))
        parts, anchor = Parts(transcript, record), Anchor(round_, "L", record.line)
        if record.calls:
            yield from tools.in_calls(parts, anchor)
        elif record.type == "attachment":
            yield from notices.in_attachment(parts, anchor)
        else:
            if record.results:
                yield from tools.in_results(parts, anchor)
            if record.flags & (Flag.TEXT | Flag.IMAGE):
                yield from notices.in_prompt(parts, anchor)


def _may_shrink(record: Record, slight_tokens: int) -> bool:
    if record.flags & (Flag.SUMMARY | Flag.BAD_MESSAGE):
        return False
    if record.type != "user":
        return record.tokens > slight_tokens if record.calls else record.type == "attachment"
    # A slight result may have a large copy beside it.
    return bool(record.results or record.flags & Flag.IMAGE or not record.flags & Flag.PERSON)


def thinking_edits(transcript: Transcript, record: Record) -> list[Edit] | None:
    """Return the edits that take a record's thinking out, or None if nothing would be left."""
    if record.tokens == record.thinking_tokens:
        return None
    return Parts(transcript, record).without_thinking()


def huge_copy_edits(transcript: Transcript, record: Record, planned: Sequence[Edit]) -> list[Edit]:
    """Return the edits that shrink a huge stored copy, unless the `planned` ones already do."""
    if record.length < _HUGE_COPY or not record.results or record.flags & Flag.PERSON:
        return []
    if StoredCopy.is_changed_by(planned):
        return []
    copy = Parts(transcript, record).stored_copy
    return copy.emptied(_LARGEST_COPY_MEMBER) if copy and copy.size >= _HUGE_COPY else []


def _if_worthwhile(
    record: Record, kind: RemovalKind, rank: Rank, shorter: Shortening
) -> list[Removal]:
    if shorter.characters < _LEAST_GAIN:
        return []
    return [Removal(record, kind, rank, shorter.tokens, shorter.characters, shorter.edits)]


class _ToolContent:
    """Finds what may go from calls and results. It must see all records, newest first."""

    def __init__(self, transcript: Transcript, live: list[Record], sparing: bool) -> None:
        self._sparing = sparing
        self.slight_tokens = transcript.estimator.tool_output(" " * _SLIGHT)
        self._calls = Calls(transcript, live)
        failed = (call for record in live if record.flags & Flag.ERROR for call in record.results)
        self._failed_commands = {command_of(self._calls, call) for call in failed}
        self._later_outputs: set[int] = set()
        self._later_files: set[FileRange] = set()
        # The current todo list stays, and so does the current plan unless a target needs its room.
        self._current = set(_newest_calls(live, frozenset({"TodoWrite"})))
        if sparing:
            self._current.update(_newest_calls(live, PLANNING_TOOLS))

    def in_calls(self, parts: Parts, anchor: Anchor) -> Iterator[Removal]:
        for call in parts.calls():
            if call.tool in VERBATIM_TOOLS or call.call in self._current:
                continue
            removed = _bulky_arguments(call)
            if "command" in removed and call.tool in SHELL_TOOLS and self._ledger_needs(call):
                removed.remove("command")
            if removed:
                shorter = call.without(removed, input_stub(call, removed, anchor))
                rank = _INPUT_RANKS.get(call.tool, Rank.ORDINARY)
                yield from _if_worthwhile(parts.record, RemovalKind.INPUT, rank, shorter)

    def _ledger_needs(self, call: CallPart) -> bool:
        """A later summary's ledger lists commits, and commands that failed until they passed."""
        command = call.text_argument("command") or ""
        return command in self._failed_commands or bool(COMMITTING.search(command))

    def in_results(self, parts: Parts, anchor: Anchor) -> list[Removal]:
        record, copy = parts.record, parts.stored_copy
        if record.flags & Flag.PERSON and parts.person_speaks_in_results:
            return []
        copy_edits = copy.removed(_LONGEST_COPY) if copy else ()
        removals, is_copy_disposable = [], True
        for result in parts.results():
            tool = self._calls.tool(result.call)
            if tool not in EDITING_TOOLS and tool not in SHELL_TOOLS:
                is_copy_disposable = False
            rank = self._rank(record, result, tool)
            if tool in VERBATIM_TOOLS or result.call in self._current or self._is_slight(record):
                continue
            if (text := self._stub(result, tool, rank, anchor)) is not None:
                shorter = result.with_text(text, tool)
                shorter = shorter._replace(edits=shorter.edits + copy_edits)
                removals += _if_worthwhile(record, RemovalKind.RESULT, rank, shorter)
        if removals or not (copy and copy_edits and is_copy_disposable):
            return removals
        if copy.characters <= _LONGEST_COPY:
            return []
        return [Removal(record, RemovalKind.COPY, Rank.ORDINARY, 0, 0, copy_edits)]

    def _is_slight(self, record: Record) -> bool:
        return not record.flags & (Flag.TEXT | Flag.IMAGE) and record.tokens <= self.slight_tokens

    def _stub(self, result: ResultPart, tool: str, rank: Rank, anchor: Anchor) -> str | None:
        """Word the result's stub, or return None where the result must stay."""
        if result.is_string and len(result.text) <= _LEAST_GAIN:
            return None
        if result.loads_tools or result.has_interjection:
            return None
        excerpt = 0
        if rank is Rank.PRECIOUS:
            excerpt = _ERROR_EXCERPT if result.is_error else _REPORT_EXCERPT
        if self._sparing and len(result.text) <= _SPARED * excerpt and not result.media:
            return None
        return result_stub(result, tool, anchor, excerpt)

    def _rank(self, record: Record, result: ResultPart, tool: str) -> Rank:
        repeated = len(record.results) == 1 and record.result_hash in self._later_outputs
        if record.result_hash:
            self._later_outputs.add(record.result_hash)
        if result.is_error or tool in REPORTING_TOOLS or tool in PLANNING_TOOLS:
            return Rank.PRECIOUS
        if not self._sparing and tool in ("Read", "Write"):
            repeated |= self._is_read_again(result.call, record, tool)
        return Rank.SUPERSEDED if repeated else Rank.ORDINARY

    def _is_read_again(self, call: str, result: Record, tool: str) -> bool:
        shown = file_range_of(self._calls, call)
        again = shown in self._later_files or FileRange(shown.path) in self._later_files
        if result.result_hash or tool == "Write":  # A mere "unchanged" notice shows nothing.
            self._later_files.add(shown)
        return again


def _bulky_arguments(call: CallPart) -> list[str]:
    """Name the arguments to remove. An edit's go together: half of one would read as another."""
    found = []
    for name, size in call.argument_sizes.items():
        limit = _LONGEST_NAME if name in NAMING_ARGUMENTS or name == NOTE_KEY else _LONGEST_ARGUMENT
        if size > limit or (name in EDIT_ARGUMENTS and call.tool in EDITING_TOOLS):
            found.append(name)
    return found


def _newest_calls(live: list[Record], tools: frozenset[str]) -> Iterator[str]:
    """Yield the calls of these tools, back to the last one that took effect."""
    succeeded: set[str] = set()
    for record in reversed(live):
        if record.results and not record.flags & Flag.ERROR:
            succeeded.update(record.results)
        if not record.calls:
            continue
        for call, tool in zip(record.calls[::-1], record.tools[::-1], strict=True):
            if tool in tools:
                yield call
                if call in succeeded:
                    return
            succeeded.discard(call)


class _Notices:
    """Finds what may go from attachments and prompts. It must see all records, newest first."""

    def __init__(self, live: list[Record], sparing: bool) -> None:
        self._sparing = sparing
        self._later: set[tuple[str, object]] = set()
        listings = Counter(r.subtype for r in live if r.subtype in LISTING_ATTACHMENTS)
        # The client would only write a single listing again as it is.
        self._amended = {kind for kind, count in listings.items() if count > 1}

    def in_attachment(self, parts: Parts, anchor: Anchor) -> Iterator[Removal]:
        record, attachment = parts.record, parts.attachment
        is_listing = record.subtype in self._amended
        if is_listing or self._is_stale(record.subtype, attachment):
            kind = RemovalKind.LISTING if is_listing else RemovalKind.ATTACHMENT
            yield Removal(record, kind, Rank.STALE, record.tokens, parts.sent_characters, None)
        elif record.subtype == "queued_command":
            yield from self.in_prompt(parts, anchor)
        elif (text := attachment.file_text) is not None:
            shorter = attachment.without_file_text(text_stub(text, anchor, handles=False))
            yield from _if_worthwhile(record, RemovalKind.ATTACHMENT, Rank.ORDINARY, shorter)

    def _is_stale(self, kind: str, attachment: AttachmentPart) -> bool:
        """Whether a later attachment replaces or repeats this one."""
        identity: object
        if kind in REPLACED_ATTACHMENTS:
            identity = None
        elif kind == "edited_text_file":
            identity = attachment.filename
        elif kind in REPEATED_ATTACHMENTS:
            identity = hash((attachment.source, attachment.sent_text))
        else:
            return False
        is_repeated = (kind, identity) in self._later
        self._later.add((kind, identity))
        return is_repeated

    def in_prompt(self, parts: Parts, anchor: Anchor) -> Iterator[Removal]:
        """Stub images, and the output of commands and agents. A person's words always stay."""
        record = parts.record
        is_persons = bool(record.flags & Flag.PERSON)
        for part in parts.prompt_parts():
            if medium := part.medium:
                shorter = part.with_text(medium_stub(medium, anchor))
                rank = Rank.PASTED if is_persons else Rank.ORDINARY
                yield from _if_worthwhile(record, RemovalKind.IMAGE, rank, shorter)
            elif is_persons or (self._sparing and len(part.text) <= _SPARED * _REPORT_EXCERPT):
                continue
            elif (end := part.end_of_output) is not None:
                # The cut is inside the element, so that its two tags still mark it as a machine's.
                text = excerpt_stub(part.text[:end], anchor, _REPORT_EXCERPT) + part.text[end:]
                shorter = part.with_text(text)
                yield from _if_worthwhile(record, RemovalKind.NOTICE, Rank.PRECIOUS, shorter)


def just_enough(removals: Iterable[Removal], tokens: int) -> list[Removal]:
    """Choose removals that save `tokens`, by rank and then oldest first. They come newest first."""
    useful = [removal for removal in removals if removal.tokens > 0]
    useful.reverse()
    taken = []
    for removal in sorted(useful, key=lambda removal: removal.rank):
        if tokens <= 0:
            break
        taken.append(removal)
        tokens -= removal.tokens
    # The last may overshoot by enough to spare some earlier ones.
    needed = []
    for removal in reversed(taken):
        if removal.rank >= Rank.ORDINARY and removal.tokens <= -tokens:
            tokens += removal.tokens
        else:
            needed.append(removal)
    return needed


def edits_by_line(removals: Iterable[Removal]) -> dict[int, Sequence[Edit] | None]:
    found: dict[int, Sequence[Edit] | None] = {}
    for removal in removals:
        edits, earlier = removal.edits, found.get(removal.record.line, ())
        if edits is None or earlier is None:
            found[removal.record.line] = None
        else:
            found[removal.record.line] = (*earlier, *edits) if earlier else edits
    return found
