"""Whether a thinking signature was cut short. One in a format that we don't know is trusted."""

import binascii
import re

# Anthropic's are base64 of a protocol buffer whose main field states its own length.
_HEADER = re.compile(
    rb"(?:\x08.)?\x12([\x80-\xff]{0,3}[\x00-\x7f])\x0a[\x80-\xff]?.\x08", re.DOTALL
)
_BASE64 = re.compile(r"(?![0-9a-fA-F]*$)[A-Za-z0-9+/]{40,}=?")
_HEAD = 16


def is_whole_signature(signature: object) -> bool:
    if not signature or not isinstance(signature, str):
        return False
    if len(signature) % 4 and _BASE64.fullmatch(signature):
        return False
    if signature[0] not in "CE":
        return True
    try:
        head = binascii.a2b_base64(signature[: min(len(signature), _HEAD) // 4 * 4])
    except ValueError:
        return True
    if not (found := _HEADER.match(head)):
        return True
    stated = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(found[1]))
    return len(signature) * 3 // 4 > found.end(1) + stated
