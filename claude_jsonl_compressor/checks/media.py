"""Checks images and documents: whether each is what it claims, and one request can take them."""

import base64
import hashlib
import io
import json
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ..claude.transcript.content import image_size
from ..claude.transcript.parsing import Json, as_object, as_text
from ..claude.transcript.reader import Transcript
from ..claude.transcript.record import Flag, Record
from ..claude.transcript.tokens import utf8_size
from ..errors import FileAccessError
from ..findings import FindingKind
from . import kinds
from .blocks import Flaw, Placed, placed_blocks

# What the bytes of an image or a PDF really are, found in bounded time and memory.

PDF = "application/pdf"
_IMAGE_FORMATS = ("Png", "Jpeg", "Gif", "WebP")  # As Pillow spells them.
_MOST_PIXELS = 178_956_970  # Where `Image.open` takes it for a decompression bomb.
_SECONDS_FOR_ALL_PDFS = 20


class PdfFacts(NamedTuple):
    pages: int = 0
    fault: str = ""


_TOO_COSTLY = PdfFacts(fault="Reading it takes too much time or memory.")
_known_pdfs: dict[bytes, PdfFacts] = {}  # A repair asks again after each change.


def image_type(data: bytes) -> str | None:
    """Return the media type of a whole image that the API takes. No pixel is decoded."""
    return next((f"image/{name.lower()}" for name in _IMAGE_FORMATS if _is_whole(data, name)), None)


def _is_whole(data: bytes, name: str) -> bool:
    """Check with that format's reader alone: `Image.open` would load many that the API refuses."""
    reader = getattr(import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")
    try:
        with warnings.catch_warnings(action="ignore"):
            image = reader(io.BytesIO(data))
            start = image.tile[0].offset if name == "Gif" and image.tile else 0
            image.verify()  # Only a PNG has checksums.
    except Exception:  # Pillow's parsers raise all sorts on bad data.
        return False
    if image.width * image.height > _MOST_PIXELS:
        return False
    if name == "Jpeg":
        return data.rfind(b"\xff\xd9") >= data.rfind(b"\xff\xda")  # The last scan ends.
    return name != "Gif" or data.rfind(b"\0;", start) >= 0


def pdf_facts(files: list[bytes]) -> list[PdfFacts]:
    keys = [hashlib.sha256(data).digest() for data in files]
    new = {key: data for key, data in zip(keys, files, strict=True) if key not in _known_pdfs}
    if new:
        _known_pdfs.update(dict.fromkeys(new, PdfFacts()))
        _known_pdfs.update(zip(new, _read_apart(list(new.values())), strict=False))
    return [_known_pdfs[key] for key in keys]


def _read_apart(files: list[bytes]) -> list[PdfFacts]:
    """Read the PDFs in a process that can be capped. Those behind a costly one go unread."""
    import subprocess

    worker = Path(__file__).with_name("pdf_worker.py")
    head = json.dumps([sys.path, _SECONDS_FOR_ALL_PDFS, [*map(len, files)]]).encode()
    try:
        output = subprocess.run(
            [sys.executable, "-I", "-S", worker],
            input=b"".join([head, b"\n", *files]),
            capture_output=True,
            timeout=_SECONDS_FOR_ALL_PDFS,
        ).stdout
    except subprocess.TimeoutExpired as expired:
        output = expired.stdout or b""
    ready, *answers = output.splitlines() or [b""]
    if not ready:
        raise FileAccessError(
            "The PDF reader did not start.", remedy="Check that pypdf is installed."
        )
    return [*(PdfFacts(*json.loads(answer)) for answer in answers), _TOO_COSTLY]


# Images and documents: whether each is what it claims, and whether one request can take them.

# The API's limits, from its documentation. Those that differ between models are in `models`.
REQUEST_BYTES = 32_000_000
_ALL_MEDIA_BYTES = 28 << 20
_IMAGE_SIDE, _MANY_IMAGES, _SIDE_AMONG_MANY = 8000, 20, 2000
_PDF_PAGES = 100
_GATEWAY_IMAGE_BYTES = 5 << 20  # The client's own limit, where it cannot tell who serves it.
_SOURCES = {"base64": "data", "text": "data", "url": "url", "file": "file_id", "content": "content"}


class Medium(NamedTuple):
    placed: Placed
    size: int  # Of the base64.
    side: int  # The longer one, in pixels; 0 where unknown.

    @property
    def is_image(self) -> bool:
        return self.placed.block.get("type") == "image"

    @property
    def source(self) -> Json:
        return as_object(self.placed.block.get("source"))

    def stubbed(self, kind: FindingKind, detail: str = "") -> Flaw:
        what = f"{'an image' if self.is_image else 'a document'} of {self.size:,} bytes"
        return Flaw(self.placed.record, kind, self.placed.stub(what), detail)


def media_in(transcript: Transcript, records: Iterable[Record]) -> Iterator[Medium]:
    """Yield the images and documents that these records send, newest first."""
    for record in reversed(transcript.among(records, Flag.IMAGE, "queued_command")):
        for placed in reversed(list(placed_blocks(transcript, record))):
            if placed.block.get("type") in ("image", "document"):
                data = as_text(as_object(placed.block.get("source")).get("data"))
                side = max(image_size(data[: 48 << 10]) or image_size(data) or (0,))
                yield Medium(placed, utf8_size(data), side)


def too_large(transcript: Transcript, medium: Medium) -> Flaw | None:
    if medium.is_image and (
        medium.size > transcript.model.image_bytes or medium.side > _IMAGE_SIDE
    ):
        return medium.stubbed(kinds.IMAGE_TOO_LARGE)
    if medium.is_image and medium.size > _GATEWAY_IMAGE_BYTES:
        return medium.stubbed(kinds.IMAGE_HEAVY)
    return None


def text_bytes(tokens: int, transcript: Transcript, records: list[Record]) -> int:
    """Estimate, on the low side, a request's bytes from its tokens, less the media in `records`."""
    of_media = sum(record.tokens for record in records if record.flags & Flag.IMAGE)
    return int((tokens - of_media) / transcript.estimator.dense_rate)


def over_limits(transcript: Transcript, live: list[Record]) -> tuple[list[Flaw], list[Medium]]:
    """Return the flaws of media that are too large or too old for a request, and those that fit."""
    flaws, fitting = list[Flaw](), list[Medium]()
    room, images, has_wide = None, 0, False
    for medium in media_in(transcript, live):
        if room is None:
            left = REQUEST_BYTES - text_bytes(sum(r.tokens for r in live), transcript, live)
            room = min(left, _ALL_MEDIA_BYTES) if left > 0 else _ALL_MEDIA_BYTES
        wide = has_wide or medium.side > _SIDE_AMONG_MANY
        most = _MANY_IMAGES if wide else transcript.model.most_images
        if flaw := too_large(transcript, medium):
            flaws.append(flaw)
        elif medium.size > room:
            flaws.append(
                medium.stubbed(
                    kinds.TOO_MANY_IMAGES if medium.is_image else kinds.DOCUMENTS_TOO_LARGE
                )
            )
        elif medium.is_image and images >= most:
            flaws.append(medium.stubbed(kinds.TOO_MANY_IMAGES))
        else:
            fitting.append(medium)
            room, images, has_wide = room - medium.size, images + medium.is_image, wide
    return flaws[::-1], fitting


def content_flaws(transcript: Transcript, media: Iterable[Medium]) -> Iterator[Flaw]:
    """Check media, given newest first. They are decoded, so give only what a request can take."""
    documents: list[tuple[Medium, bytes]] = []
    for medium in media:
        source, placed = medium.source, medium.placed
        member = _SOURCES.get(as_text(source.get("type")))
        if medium.is_image and (
            placed.record.type == "assistant" or (placed.result or {}).get("is_error")
        ):
            yield medium.stubbed(kinds.IMAGE_MISPLACED)
        elif not source or (member and not source.get(member)):
            yield medium.stubbed(kinds.MEDIUM_EMPTY)
        elif source.get("type") == "base64" or ("type" not in source and medium.size):
            data = _decoded(as_text(source["data"]))
            if not medium.is_image:
                documents.append((medium, data))
            elif kind := image_type(data):
                yield from _mislabelled(medium, kind, data)
            else:
                yield medium.stubbed(kinds.IMAGE_UNREADABLE)
    pages = 0
    for (medium, data), facts in zip(documents, pdf_facts([d for _, d in documents]), strict=True):
        if facts.fault:
            yield medium.stubbed(kinds.PDF_UNREADABLE, facts.fault)
        elif facts.pages > _PDF_PAGES or pages + facts.pages > transcript.model.most_images:
            yield medium.stubbed(kinds.PDF_TOO_LONG, f"Pages: {facts.pages:,}.")
        else:
            pages += facts.pages
            yield from _mislabelled(medium, PDF, data)


def _decoded(data: str) -> bytes:
    with suppress(ValueError):
        return base64.b64decode(data.partition(",")[2] if data.startswith("data:") else data)
    return b""


def _mislabelled(medium: Medium, kind: str, data: bytes) -> Iterator[Flaw]:
    """Find a wrong media type, or base64 that is wrapped in lines or in a URL."""
    right = {"type": "base64", "media_type": kind}
    if medium.size != (len(data) + 2) // 3 * 4:
        right["data"] = base64.b64encode(data).decode()
    wrong = [name for name, value in right.items() if medium.source.get(name) != value]
    if wrong:
        edits = [
            edit for name in wrong for edit in medium.placed.setting(right[name], "source", name)
        ]
        yield Flaw(medium.placed.record, kinds.MEDIA_TYPE_WRONG, edits, f"It is {kind}.")
