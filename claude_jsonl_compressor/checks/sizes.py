"""The API's limits on images, from its documentation, and our own on a line."""

from collections.abc import Iterator
from typing import NamedTuple

from ..transcript import Flag, Record, Transcript
from ..transcript.content import as_blocks, blocks
from ..transcript.images import image_size
from ..transcript.parsing import Json, as_object, as_text
from ..transcript.spans import Key
from ..transcript.tokens import utf8_size

HUGE_LINE = 5 << 20
_IMAGE_BYTES, _IMAGE_SIDE = 5 << 20, 8000
_MANY_IMAGES, _SIDE_AMONG_MANY = 20, 2000
_MOST_IMAGES = 100
_ALL_IMAGES_BYTES = 28 << 20  # A request may have 32 MB, its text included.


class Image(NamedTuple):
    record: Record
    path: tuple[Key, ...]
    size: int  # Of the base64.
    side: int  # The longer one, in pixels; 0 where unknown.


def images_of(transcript: Transcript, record: Record) -> Iterator[Image]:
    if record.flags & Flag.IMAGE:
        yield from _within(record, ("message", "content"), blocks(transcript.body(record)))
    elif record.subtype == "queued_command":
        prompt = as_object(transcript.body(record).get("attachment")).get("prompt")
        yield from _within(record, ("attachment", "prompt"), as_blocks(prompt))


def _within(record: Record, path: tuple[Key, ...], content: list[Json]) -> Iterator[Image]:
    for position, block in enumerate(content):
        if block.get("type") == "tool_result":
            inner = as_blocks(block.get("content"))
            yield from _within(record, (*path, position, "content"), inner)
        elif block.get("type") == "image":
            data = as_text(as_object(block.get("source")).get("data"))
            side = max(image_size(data[: 48 << 10]) or image_size(data) or (0,))
            yield Image(record, (*path, position), utf8_size(data), side)


def is_too_large(image: Image) -> bool:
    return image.size > _IMAGE_BYTES or image.side > _IMAGE_SIDE


def images_over_limits(
    transcript: Transcript, live: list[Record]
) -> tuple[list[Image], list[Image]]:
    """Those too large by themselves, and the oldest of the rest that one request cannot take."""
    suspects = (r for r in live if r.flags & Flag.IMAGE or r.subtype == "queued_command")
    images = [image for record in suspects for image in images_of(transcript, record)]
    excess: list[Image] = []
    count = size = 0
    has_wide = False
    for image in reversed(images):
        if is_too_large(image):
            continue
        wide = has_wide or image.side > _SIDE_AMONG_MANY
        most = _MANY_IMAGES if wide else _MOST_IMAGES
        if count < most and size + image.size <= _ALL_IMAGES_BYTES:
            count, size, has_wide = count + 1, size + image.size, wide
        else:
            excess.append(image)
    return [image for image in images if is_too_large(image)], excess[::-1]
