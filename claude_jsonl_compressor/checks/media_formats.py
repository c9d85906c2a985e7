"""What the bytes of an image or a PDF really are, found in bounded time and memory."""

import hashlib
import io
import json
import sys
import warnings
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ..errors import FileAccessError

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
    """Its media type, if it is whole and of a format that the API takes. No pixel is decoded."""
    return next((f"image/{name.lower()}" for name in _IMAGE_FORMATS if _is_whole(data, name)), None)


def _is_whole(data: bytes, name: str) -> bool:
    """By that format's reader alone: `Image.open` would load many that the API does not take."""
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
    """In a process of its own, which can be capped. Those behind a costly one go unread."""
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
