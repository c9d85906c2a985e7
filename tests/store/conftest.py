import json
import os
from dataclasses import replace

import pytest

from claude_jsonl_compressor.claude.store.environment import Environment


@pytest.fixture
def env(home):
    return replace(Environment.current(), cwd=home.project)


@pytest.fixture
def add(home):
    """Write a session from records or raw lines. Each is newer than the one before."""
    clock = iter(range(1_700_000_000, 1_800_000_000))

    def write(name, *records, folder=None):
        path = (home.config / "projects" / folder if folder else home.sessions) / f"{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = (r if isinstance(r, bytes) else json.dumps(r).encode() for r in records)
        path.write_bytes(b"".join(line + b"\n" for line in lines))
        os.utime(path, (next(clock),) * 2)
        return path

    return write
