"""The patterns of the detect-secrets library. Only its patterns are used, never its verifiers."""

import json
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ..fingerprint import file_signature

_CACHE_NAME = "secret-patterns.json"
# Our own rules find these, and know where they end. Azure's would match any SHA-512.
_LEFT_OUT = (
    "BasicAuthDetector",
    "PrivateKeyDetector",
    "KeywordDetector",
    "AzureStorageKeyDetector",
)


def library_patterns(cache_dir: Path) -> list[re.Pattern[str]]:
    """Read them from a copy in the cache: importing the library takes as long as a search."""
    spec = find_spec("detect_secrets")
    origin = spec.origin if spec else None
    installed = str([origin, origin and file_signature(Path(origin).stat()), _LEFT_OUT])
    cache = cache_dir / _CACHE_NAME
    with suppress(OSError, ValueError, TypeError, KeyError, re.error):
        stored = json.loads(cache.read_bytes())
        if stored["installed"] == installed:
            return [re.compile(pattern, flags) for pattern, flags in stored["patterns"]]
    patterns = _imported()
    with suppress(OSError):  # A copy that is missing or torn only costs the import again.
        cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        listed = [(pattern.pattern, pattern.flags) for pattern in patterns]
        cache.write_text(json.dumps({"installed": installed, "patterns": listed}))
    return patterns


def _imported() -> list[re.Pattern[str]]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.base import RegexBasedDetector

    detectors = get_mapping_from_secret_type_to_class().values()
    return [
        pattern
        for detector in detectors
        if issubclass(detector, RegexBasedDetector) and detector.__name__ not in _LEFT_OUT
        for pattern in detector().denylist
    ]
