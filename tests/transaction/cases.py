"""A small session and the shortest honest command that replaces it."""

import errno
import os
from contextlib import contextmanager

import pytest

from claude_jsonl_compressor.errors import CompressorError
from claude_jsonl_compressor.fingerprint import Fingerprint
from claude_jsonl_compressor.transaction.replace import replace_session

OLD = b"".join(b'{"old":%d}\n' % n for n in range(200))
NEW = b'{"summary":true}\n{"old":199}\n'
LATE = b'{"late":true}\n'


def make_session(folder, content=OLD):
    path = folder / "project" / "s.jsonl"
    path.parent.mkdir(parents=True)
    path.touch(0o600)
    path.write_bytes(content)
    return path


def print_of(content):
    return Fingerprint.of([content])


def replace(session, old=OLD, new=NEW, **options):
    defaults = {"chunks": [new], "lock_dir": session.parent.parent / "locks"}
    return replace_session(
        session, source=print_of(old), candidate=print_of(new), **defaults | options
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def append(path, line=LATE):
    with path.open("ab") as file:
        file.write(line)


def failing(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


no_links = failing(errno.EPERM)


@contextmanager
def refused(code, status=1):
    with pytest.raises(CompressorError) as caught:
        yield caught
    assert (caught.value.code, caught.value.exit_status) == (code, status)
