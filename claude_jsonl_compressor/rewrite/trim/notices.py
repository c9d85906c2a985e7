"""What may go from attachments, from machine text in `user` records, and pasted images."""

import re
from collections import Counter
from collections.abc import Iterator

from ...claude.transcript import Flag, Record, Transcript
from ...claude.transcript.content import as_blocks, attachment_blocks, content_text
from ...claude.transcript.parsing import Json, as_object, as_text
from ...claude.transcript.record_types import (
    LISTING_ATTACHMENTS,
    REPEATED_ATTACHMENTS,
    REPLACED_ATTACHMENTS,
)
from ...claude.transcript.spans import DELETE, Edit, Key
from ...history.rounds import Anchor
from .removal import Rank, Removal, RemovalKind
from .sizes import characters, sent_characters
from .stubs import (
    INPUT_KEY,
    LEAST_GAIN,
    MEDIA,
    REPORT_EXCERPT,
    SPARED,
    excerpt_stub,
    medium_stub,
    text_stub,
)

_OUTPUT = re.compile(
    r"\s*<(task-notification|local-command-stdout|bash-stdout|teammate-message)[ >]"
)
_RENDERING = Edit(("rendered",), DELETE)


class Notices:
    """Must be shown the records newest first, the recent ones too."""

    def __init__(self, transcript: Transcript, live: list[Record], sparing: bool) -> None:
        self._estimator, self._sparing = transcript.estimator, sparing
        self._later: set[tuple[str, object]] = set()
        listings = Counter(r.subtype for r in live if r.subtype in LISTING_ATTACHMENTS)
        # A single one would only come back as it is.
        self._amended = {kind for kind, count in listings.items() if count > 1}

    def _is_repeated(self, kind: str, identity: object) -> bool:
        repeated = (kind, identity) in self._later
        self._later.add((kind, identity))
        return repeated

    def attachment(self, record: Record, body: Json, anchor: Anchor) -> Iterator[Removal]:
        attachment = as_object(body.get("attachment"))
        listing = record.subtype in self._amended
        if listing or self._is_stale(record, body, attachment):
            kind = RemovalKind.LISTING if listing else RemovalKind.ATTACHMENT
            size = sent_characters(record, body)
            yield Removal(record, kind, Rank.STALE, record.tokens, size, None)
        elif record.subtype == "queued_command":
            for removal in self.content(record, attachment.get("prompt"), anchor):
                yield removal._replace(edits=(*(removal.edits or ()), _RENDERING))
        elif changes := _without_file_text(attachment, anchor):
            members = (attachment | changes).items()
            after = {"attachment": {key: value for key, value in members if value is not DELETE}}
            tokens = record.tokens - sum(map(self._estimator.block, attachment_blocks(after)))
            saved = sent_characters(record, body) - sent_characters(record, after)
            if saved >= LEAST_GAIN:
                edits = (*(Edit(("attachment", k), v) for k, v in changes.items()), _RENDERING)
                yield Removal(record, RemovalKind.ATTACHMENT, Rank.ORDINARY, tokens, saved, edits)

    def _is_stale(self, record: Record, body: Json, attachment: Json) -> bool:
        kind = record.subtype
        if kind in REPLACED_ATTACHMENTS:
            return self._is_repeated(kind, None)
        if kind == "edited_text_file":
            return self._is_repeated(kind, as_text(attachment.get("filename")))
        if kind in REPEATED_ATTACHMENTS:
            source = as_text(attachment.get("hookEvent") or attachment.get("path"))
            return self._is_repeated(kind, hash((source, content_text(attachment_blocks(body)))))
        return False

    def content(self, record: Record, content: object, anchor: Anchor) -> Iterator[Removal]:
        """The blocks of a `user` record or a queued prompt, tool results aside."""
        home: tuple[Key, ...] = ("message", "content")
        home = home if record.is_message else ("attachment", "prompt")
        for index, block in enumerate(as_blocks(content)):
            if block.get("type") in MEDIA:
                smaller, kind = medium_stub(block, anchor), RemovalKind.IMAGE
                rank = Rank.PASTED if record.flags & Flag.PERSON else Rank.ORDINARY
                edit = Edit((*home, index), smaller)
            elif shorter := self._machine_text(record, as_text(block.get("text")), anchor):
                (text, rank), kind = shorter, RemovalKind.NOTICE
                smaller = {**block, "text": text}
                edit = Edit(home if isinstance(content, str) else (*home, index, "text"), text)
            else:
                continue
            tokens = self._estimator.block(block) - self._estimator.block(smaller)
            if (saved := characters(block) - characters(smaller)) >= LEAST_GAIN:
                yield Removal(record, kind, rank, tokens, saved, (edit,))

    def _machine_text(self, record: Record, text: str, anchor: Anchor) -> tuple[str, Rank] | None:
        if record.flags & Flag.PERSON or (self._sparing and len(text) <= SPARED * REPORT_EXCERPT):
            return None
        opening = _OUTPUT.match(text)
        if opening is None:
            return None
        # Cut inside the element only, so that its two ends still mark it as the machine's.
        closing = f"</{opening[1]}>"
        end = text.rfind(closing)
        if text.count(closing) != 1:
            return None
        return excerpt_stub(text[:end], anchor, REPORT_EXCERPT) + text[end:], Rank.PRECIOUS


def _without_file_text(attachment: Json, anchor: Anchor) -> Json:
    """The members to change."""
    if attachment.get("type") == "edited_text_file":
        return {"snippet": text_stub(as_text(attachment.get("snippet")), anchor, handles=False)}
    if attachment.get("type") == "file" and as_text(attachment.get("filename")):
        text = content_text(attachment_blocks({"attachment": attachment}))
        stub = text_stub(text, anchor, handles=False)
        # The client's own form for a file that was read and is no longer shown.
        return {"type": "compact_file_reference", "content": DELETE, INPUT_KEY: stub}
    return {}
