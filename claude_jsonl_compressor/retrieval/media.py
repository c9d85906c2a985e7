"""The images and documents in a record, as files."""

import base64
import binascii
from dataclasses import dataclass

from ..claude.transcript.content import (
    is_medium,
    record_parts,
)
from ..claude.transcript.parsing import Json, as_object, as_text

_EXTENSIONS = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
    "application/pdf": "pdf",
}


@dataclass(frozen=True, slots=True)
class Medium:
    extension: str
    data: bytes


def media_of(body: Json) -> list[Medium]:
    found = []
    for part in record_parts(body):
        source = as_object(part.get("source"))
        if is_medium(part):
            try:
                data = base64.b64decode(source["data"])
            except (binascii.Error, ValueError):
                data = source["data"].encode(errors="replace")
            found.append(Medium(_EXTENSIONS.get(as_text(source.get("media_type")), "bin"), data))
    return found
