"""Whether a file is a session at all, and if not, what it seems to be."""

from .errors import NotASession, WrongEncoding
from .parsing import BOM
from .record import Record
from .record_types import Role

WHERE_SESSIONS_ARE = "Sessions are the .jsonl files under ~/.claude/projects; `list` shows them."
UNRECOGNIZED = (Role.UNKNOWN, Role.BLANK, Role.UNREADABLE)


def require_utf8(head: bytes) -> None:
    if head.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff", b'{\0"\0', b'\0{\0"')):
        raise WrongEncoding(
            "The file is UTF-16 or UTF-32, as a PowerShell redirect writes it; sessions are UTF-8.",
            remedy="Copy the original with Copy-Item, or convert with `iconv -f UTF-16 -t UTF-8`.",
        )


def is_foreign(records: list[Record]) -> bool:
    roles = {record.role for record in records}
    return roles <= set(UNRECOGNIZED) and roles != {Role.BLANK}


def not_a_session(head: bytes, records: list[Record]) -> NotASession:
    roles = {record.role for record in records}
    if roles <= {Role.BLANK}:
        cause = "The file is empty."
    elif head.removeprefix(BOM).lstrip().startswith(b"[") and Role.UNREADABLE in roles:
        cause = "The file starts like a JSON array; a session has one JSON object a line."
    elif head.startswith((b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd")):
        cause = "The file is a compressed archive; unpack it first."
    elif roles <= {Role.BLANK, Role.UNREADABLE}:
        cause = "No line of the file is a JSON object; a session has one on each line."
    elif is_foreign(records):
        cause = "The file has JSON lines, but none is a Claude Code record."
    else:
        cause = "The file holds no messages."
    return NotASession(cause, remedy=WHERE_SESSIONS_ARE)
