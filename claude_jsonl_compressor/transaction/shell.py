"""Commands that can be pasted into the user's shell, such as the one that undoes a write."""

import os
import re
import shlex
import sys
from itertools import groupby
from pathlib import PurePath

from ..text import printable

_PLAIN_ON_WINDOWS = re.compile(r"[\w+=:./-][\w+=:./~-]*")


def shell_words(*words: str | PurePath) -> str:
    """For sh and its kin; on Windows, for cmd, PowerShell and Git Bash alike."""
    if sys.platform != "win32":
        return " ".join(_for_posix(str(word)) for word in words)
    program, *arguments = (w.as_posix() if isinstance(w, PurePath) else w for w in words)
    # PowerShell takes a line that starts with a quote for a string, so the drive stays outside.
    drive, slash, rest = program.partition("/")
    start = drive + slash + _for_windows(rest) if slash else program
    return " ".join([start, *map(_for_windows, arguments)])


def _for_posix(word: str) -> str:
    if printable(word) == word:
        return shlex.quote(word)
    parts = []
    # What a terminal is never shown, such as a byte that is not UTF-8, goes by number.
    for shown, run in groupby(word, lambda character: printable(character) == character):
        text = "".join(run)
        octal = "".join(f"\\{byte:03o}" for byte in (b"" if shown else os.fsencode(text)))
        parts.append(shlex.quote(text) if shown else f"\"$(printf '{octal}')\"")
    return "".join(parts)


def _for_windows(word: str) -> str:
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    # No quoting of these suits all three shells. This leaves out cmd, as the least used.
    if re.search(r'[$`"]', word):
        return "'" + word.replace("'", "'\"'\"'") + "'"
    return f'"{word}"'
