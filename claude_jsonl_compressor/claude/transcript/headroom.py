"""Whether orjson may be used under a cap on memory.

It reserves many times the size of its text, and crashes the process where that fails. The standard
library needs less, and raises MemoryError.
"""

import mmap
import sys

_RESERVED_PER_BYTE = 32
_SLACK = 8 << 20  # Asked for on top, so that small texts need not each ask.
_left = 0


def _is_capped() -> bool:
    if sys.platform == "win32":
        return False
    import resource

    limits = (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    return any(resource.getrlimit(limit)[0] != resource.RLIM_INFINITY for limit in limits)


CAPPED = _is_capped()


def has_room(size: int) -> bool:
    """For a JSON text of `size` bytes."""
    global _left
    _left -= size * _RESERVED_PER_BYTE
    if _left < 0:
        try:
            mmap.mmap(-1, size * _RESERVED_PER_BYTE + 2 * _SLACK, access=mmap.ACCESS_COPY).close()
        except (OSError, MemoryError):
            return False
        _left = _SLACK
    return True


def rough_size(value: object) -> int:
    """Of its JSON, escapes aside; never too low."""
    size, waiting = 0, [value]
    for item in waiting:
        size += 32
        if isinstance(item, str):
            size += len(item) if item.isascii() else 4 * len(item)
        elif isinstance(item, dict):
            waiting += item
            waiting += item.values()
        elif isinstance(item, list | tuple):
            waiting += item
    return size
