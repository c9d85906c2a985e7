"""The full text behind a pack's anchors, read when a claim needs it."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property

from ..claude.transcript.decoded import RecordContent
from ..claude.transcript.reader import Transcript
from ..claude.transcript.speech import without_questions
from .matching import fold, stems
from .outline import number_of
from .pack import Pack
from .pack.evidence import EvidenceKind


class Sources:
    def __init__(self, pack: Pack, transcript: Transcript) -> None:
        self.pack, self._transcript = pack, transcript
        self._texts: dict[str, str] = {}
        self._said: dict[str, str] = {}
        self._joined: dict[tuple[str, ...], str] = {}
        self._stems: dict[str, set[str]] = {}
        self._results = {i.call_line: i.line for i in pack.citable.values() if i.call_line}

    @cached_property
    def inherited(self) -> dict[str, str]:
        """An earlier round's anchors, each with the earlier summary that holds it."""
        earlier = (i for i in self.pack.citable.values() if i.kind is EvidenceKind.EARLIER_SUMMARY)
        return {
            anchor: item.anchor
            for item in earlier
            for anchor in re.findall(r"R\d+:[LH]\d+", self._line(item.line))
        }

    def text(self, anchor: str) -> str:
        """Folded, a line for each record. A call and its result are one piece of evidence."""
        if anchor not in self._texts:
            item = self.pack.citable[anchor]
            lines = filter(None, (item.call_line, item.line, self._results.get(item.line)))
            parts = [item.said or item.text, *map(self._line, lines)]
            self._texts[anchor] = "\n".join(dict.fromkeys(map(fold, parts)))
        return self._texts[anchor]

    def together(self, anchors: tuple[str, ...]) -> str:
        if anchors not in self._joined:
            self._joined = {anchors: " \n ".join(map(self.text, anchors))}
        return self._joined[anchors]

    def said(self, anchor: str) -> str:
        if anchor not in self._said:
            self._said[anchor] = fold(without_questions(self.pack.citable[anchor].said))
        return self._said[anchor]

    def stems(self, anchors: Iterable[str]) -> set[str]:
        found: set[str] = set()
        for anchor in anchors:
            if anchor not in self._stems:
                self._stems[anchor] = stems(self.text(anchor))
            found |= self._stems[anchor]
        return found

    def where(self, holds: Callable[[str], bool], near: str) -> list[str]:
        """Up to three anchors for which `holds`, nearest first."""
        found = [anchor for anchor in self.pack.citable if holds(anchor)]
        return sorted(found, key=lambda anchor: abs(number_of(anchor) - number_of(near)))[:3]

    def _line(self, line: int) -> str:
        return RecordContent.of(self._transcript, self._transcript.records[line - 1]).full_text
