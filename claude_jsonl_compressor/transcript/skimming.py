"""Passing over long side records, which can be half of a file, without parsing them.

The client loads nothing from such a line, whole or torn. One that may have a message or a pointer
glued behind it is still parsed. `validate` and `repair` look for torn lines, and so never skim.
"""

import re
from sys import intern

from .record import Record
from .record_types import Role, role_of

_TYPE = re.compile(rb'\{"type":"([a-z-]{1,40})",')
_GLUED = (b'"parentUuid"', b'"last-prompt"')


def skim_text_copies(line: int, raw: bytes) -> Record | None:
    return _skimmed(line, raw, (Role.TEXT_COPY,))


def skim_side_records(line: int, raw: bytes) -> Record | None:
    """Checkpoints too, for a caller that will not keep them."""
    return _skimmed(line, raw, (Role.TEXT_COPY, Role.CHECKPOINT))


def _skimmed(line: int, raw: bytes, roles: tuple[Role, ...]) -> Record | None:
    if not (found := _TYPE.match(raw)) or not raw.endswith(b"}\n"):
        return None
    role = role_of(kind := intern(found[1].decode()))
    if role not in roles or _GLUED[0] in raw or _GLUED[1] in raw:
        return None
    return Record(line, 0, len(raw), role, kind)
