"""After the client's own compaction: the user's words from before it, verbatim and bounded."""

from pathlib import Path

from ..history.compactions import earlier_history
from ..history.rounds import next_round_number, read_rounds, stored_metadata
from ..options import Selection
from ..summary.words import Spoken, Words
from ..topology import Conversation, load
from ..transcript import Flag, Record, Transcript, open_transcript
from ..transcript.content import record_text

# Past 10,000 UTF-16 units, the client swaps a hook's output for a preview.
_ROOM = 9000
_INTRODUCTION = (
    "The conversation was compacted. These are earlier messages, not new requests. Where the "
    "summary differs from them on what the user said, they are right. "
    '`cjc recall --query "some words"` searches all that was compacted.'
)


def words_during_compaction(session: Path, prompt_id: str | None) -> str:
    """The boundary is not on disk yet, and nor is a rewind made just before a /compact.

    So the file can be trusted only in the middle of a turn. Otherwise the words must wait.
    """
    with open_transcript(session) as transcript:
        conversation = _running(transcript)
        newest = [record for record in conversation.records if record.type == "user"][-3:]
        if prompt_id and all(transcript.body(r).get("promptId") != prompt_id for r in newest):
            return ""
        return _reminder(conversation, conversation.records)


def words_at_prompt(session: Path) -> str:
    """Those that had to wait; empty if the last compaction has had its reminder."""
    with open_transcript(session) as transcript:
        conversation = _running(transcript)
        root, *rest = conversation.records
        if not root.flags & Flag.BOUNDARY:
            return ""
        hooks = (r for r in rest if r.subtype == "hook_additional_context" and r.line > root.line)
        if any(_INTRODUCTION in record_text(transcript.body(record)) for record in hooks):
            return ""
        return _reminder(conversation, [])


def _running(transcript: Transcript) -> Conversation:
    """A running client's branch is the one that it last wrote to, whatever the pointer says."""
    conversation = load(transcript)
    if conversation.errors and conversation.graph.newest:
        return load(transcript, Selection(resume_leaf=conversation.graph.newest.uuid))
    return conversation


def _reminder(conversation: Conversation, live: list[Record]) -> str:
    transcript, stretches = conversation.transcript, [live, *earlier_history(conversation)]
    wanted = Flag.PERSON | Flag.SUMMARY
    records = sorted({r for stretch in stretches for r in stretch if r.flags & wanted})
    summaries = (record for record in records if record.flags & Flag.SUMMARY)
    ours = [stored for record in summaries for stored in stored_metadata(transcript.body(record))]
    carried = Words.from_json(next((stored for stored in ours if "words" in stored), {}))
    present = next_round_number(read_rounds(transcript), transcript, conversation.records)
    spoken = Spoken(carried, transcript, records, present)
    words = str(spoken.fitted(_ROOM, lambda text: len(text.encode("utf-16-le")) // 2))
    return words and f"{_INTRODUCTION}\n\n{words}"
