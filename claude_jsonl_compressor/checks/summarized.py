"""Whether an installed summary accounts for what the person said. Judged by its text alone."""

import re
from collections.abc import Iterator

from ..history.rounds import Anchor
from ..topology import Conversation
from ..transcript import Flag

_LEFT_OUT = re.compile(r"^\[… (\d{1,9}) messages? cut\b", re.MULTILINE)


def missing_words(source: Conversation, cut: int, summary: str, round_: int) -> Iterator[str]:
    """Of the live records before `cut`."""
    spoken = [record for record in source.records[:cut] if record.flags & Flag.PERSON]
    unaccounted = len(spoken) - sum(map(int, _LEFT_OUT.findall(summary)))
    for record in reversed(spoken):
        if unaccounted <= 0:
            break
        anchor = Anchor(round_, "L", record.line)
        words = source.transcript.words(record)
        unaccounted -= words in summary or f"characters cut; recall {anchor} …]" in summary
    if unaccounted > 0:
        yield f"the summary neither holds nor counts {unaccounted} of the person's messages"
