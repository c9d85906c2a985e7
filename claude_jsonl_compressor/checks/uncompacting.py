"""What `uncompact` promises."""

from collections.abc import Callable, Iterator

from ..claude.topology import Conversation
from ..claude.transcript.record import Flag, Record
from ..findings import Finding
from ..history.compactions import earlier_history
from .output import Promise, Rewrite


class UncompactPromise(Promise):
    """The earlier context is back whole, the turns since follow it, and the summary is gone."""

    def faults(self, rewrite: Rewrite) -> Iterator[str]:
        source, output = rewrite.source, rewrite.output
        before = earlier_history(source)[0]
        known = {record.uuid for record in before}
        if [r.uuid for r in output.records[: len(before)]] != [r.uuid for r in before]:
            yield "the context from before the compaction is not back whole"
        later = output.records[len(before) :]
        if any(r.flags & (Flag.BOUNDARY | Flag.SUMMARY) or r.copy_of for r in later):
            yield "a part of the compaction is still there"
        if any(record.flags & Flag.THINKING for record in later):
            yield "thinking from the compacted context is still there"
        kept = {record.uuid: record for record in later}
        if not kept.keys() <= {record.uuid for record in source.records}:
            yield "it holds a record that was not live"
        for record in source.records:
            if record.uuid not in known and _is_a_turns_own(source, record):
                copy = kept.get(record.uuid)
                same = copy and (copy.calls, copy.results) == (record.calls, record.results)
                if not (copy and same and rewrite.keeps_words(record, copy)):
                    yield f"source line {record.line} is lost or changed"
        if any(record.context for record in output.records):
            yield "a reply still reports its old usage"
        if rewrite.new_round is None:
            yield "it does not name its source, so earlier anchors would be lost"

    def excuser(self, rewrite: Rewrite) -> Callable[[Finding], bool]:
        """A flaw in the earlier context was there before the compaction hid it."""
        before = {record.uuid for record in earlier_history(rewrite.source)[0]}
        lines = {record.line for record in rewrite.output.records if record.uuid in before}
        return lambda finding: finding.line is None or finding.line <= max(lines, default=0)


def _is_a_turns_own(source: Conversation, record: Record) -> bool:
    """Return whether a record is talk or tool work that the compaction did not write."""
    if record.copy_of or record.flags & (Flag.BUILT | Flag.SUMMARY):
        return False
    if record.flags & Flag.PERSON:
        return source.transcript.words(record).split()[:1] != ["/compact"]
    return bool(record.calls or record.results or (record.response and record.flags & Flag.TEXT))
