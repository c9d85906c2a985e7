"""Which files a call changed, and what has become of each file since."""

import posixpath
import re
from collections.abc import Iterator
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..claude.transcript.record_types import EDITING_TOOLS
from ..history import ToolCall
from ..patterns import any_word, lazy_pattern
from .programs import commands_of, git_arguments, is_absolute, is_within, path_key
from .shell import Command, resolved

_REDIRECT = re.compile(r">(?!&| ?/dev/)")
_NAMES_A_CHANGE = any_word("mv rm tee cp restore checkout")
_SED_IN_PLACE = lazy_pattern(r"\bsed\b(?s:.*)\W-(?:[nErsz]*i|in-place)")
_CHANGING = frozenset({"sed", "rm", "tee", "mv", "cp", "checkout", "restore"})
_SCRATCH = re.compile(r"(?:/private)?/(?:tmp|var/tmp|var/folders|dev)/|.*/AppData/Local/Temp/")
_NO_PLAIN_CHANGE = {"--cached", "--dry-run", "--help", "-t", "-n", "-i", "-u", "--no-clobber"}
_UNKNOWN_FOLDER = "…/"  # A bare relative path would be read as relative to the project.
_INFERRED = "; inferred from a command)"
_REMARK = re.compile(r" \((?:([a-z ]+); inferred from a command|may have been [a-z ]+ since)\)$")


class Change(StrEnum):
    EDITED = "edited"
    WRITTEN = "written"
    REMOVED = "removed"
    CLEARED = "removed if it existed"  # `rm -f` also succeeds where there is nothing.
    MOVED = "moved away"
    RESTORED = "restored by git"


GONE = (Change.REMOVED, Change.CLEARED, Change.MOVED)


class FileChange(NamedTuple):
    path: str  # It may be a folder or a glob.
    change: Change
    proved: bool = True  # Otherwise the command may not have run, or may have failed.
    destination: str = ""  # Of a move.


def files_changed_by(call: ToolCall, folder: str = "") -> list[FileChange]:
    """Return what the call is proved to have changed, less a command's scratch files."""
    if call.tool in EDITING_TOOLS:
        return [FileChange(call.file_path, Change.EDITED)] if call.succeeded else []
    if call.tool != "Bash" or not may_change_files(call.command):
        return []
    return proved_changes(commands_of(call, folder), call.cwd)


def proved_changes(commands: list[Command], cwd: str) -> list[FileChange]:
    return [c for c in changes_in(commands) if c.proved and not _is_scratch(c.path, cwd)]


def may_change_files(script: str) -> bool:
    """Telling this spares most scripts the parser."""
    if _REDIRECT.search(script) or _NAMES_A_CHANGE(script):
        return True
    return "sed" in script and bool(_SED_IN_PLACE.search(script))


def changes_in(commands: list[Command]) -> Iterator[FileChange]:
    for command in commands:
        if command.ran is False:
            continue
        for target in command.targets:
            if not target.startswith("/dev/") and (path := resolved(command.folder, target)):
                yield FileChange(path, Change.WRITTEN, command.wrote_targets)
        for name, change, destination in _named_changes(command):
            if path := resolved(command.folder, name):
                moved_to = resolved(command.folder, destination)
                yield FileChange(path, change, bool(command.passed), moved_to)


def put_back(commands: list[Command]) -> set[str]:
    """Return the files that a script copies aside and then back, so that it leaves them as is."""
    copies: set[tuple[str, str]] = set()
    restored: set[str] = set()
    for command in commands:
        restored.difference_update(change.path for change in changes_in([command]))
        names = [resolved(command.folder, w) for w in command.words[1:] if not w.startswith("-")]
        if command.program in ("cp", "mv") and len(names) == 2 and command.ran is not False:
            if (names[1], names[0]) in copies:
                restored.add(names[1])
            copies.add((names[0], names[1]))
    return restored


def _named_changes(command: Command) -> Iterator[tuple[str, Change, str]]:
    git = git_arguments(command)
    program, *arguments = git or [command.program, *command.words[1:]]
    if program not in _CHANGING or (git and "-C" in command.words):
        return
    options = [word for word in arguments if word.startswith("-")]
    names = [word for word in arguments if word and not word.startswith("-")]
    if program == "sed" and any(re.match(r"-[nErsz]*i|--in-place", o) for o in options):
        scripts = sum(option in ("-e", "-f") for option in options) or 1
        for name in [name for name in names if name != ".bak"][scripts:]:
            yield name, Change.EDITED, ""
    elif not _NO_PLAIN_CHANGE.isdisjoint(options):
        return
    elif program == "rm":
        is_forced = not git and any(re.match(r"-\w*f|--force", option) for option in options)
        yield from ((name, Change.CLEARED if is_forced else Change.REMOVED, "") for name in names)
    elif program == "tee":
        yield from ((name, Change.WRITTEN, "") for name in names)
    elif program in ("mv", "cp") and len(names) > 1:
        *sources, target = names
        into = len(sources) > 1 or target.endswith(("/", "."))
        for name in sources:
            new = posixpath.join(target, posixpath.basename(name.rstrip("/"))) if into else target
            if program == "mv":
                yield name, Change.MOVED, new
            yield new, Change.WRITTEN, ""
    elif git and program == "checkout" and "--" in arguments:
        for name in arguments[arguments.index("--") + 1 :]:
            yield name, Change.RESTORED, ""
    elif git and program == "restore" and {"--staged", "-S", "--source", "-s"}.isdisjoint(options):
        for name in names:
            yield name, Change.RESTORED, ""


def _is_scratch(path: str, cwd: str) -> bool:
    return bool(_SCRATCH.match(path)) and not (_SCRATCH.match(cwd) and is_within(path, cwd))


class _File(NamedTuple):
    path: str
    anchor: str
    change: str = ""  # What a command did to it. Empty for the work of an editing tool.
    doubt: str = ""  # What may have been done to it since.


class Files:
    """A list of files, oldest first, that follows removals and moves."""

    def __init__(self) -> None:
        self._files: dict[str, _File] = {}
        self._gone: set[str] = set()
        # For each changed file, the anchor of the commit that has its last change, if there is one.
        self._commit_of: dict[str, str] = {}
        self._uncommitted: set[str] = set()

    def lines(self) -> list[tuple[str, str]]:
        return [(_text(f), f.anchor) for key, f in self._files.items() if not self._is_repeat(key)]

    def _is_repeat(self, key: str) -> bool:
        """Whether it is a relative spelling of a file that is also listed by its whole path."""
        if is_absolute(key) or key in self._gone:
            return False
        return any(other.endswith(f"/{key}") for other in self._files)

    def restore(self, text: str, anchor: str) -> None:
        remark = _REMARK.search(text)
        path = (text[: remark.start()] if remark else text).removeprefix(_UNKNOWN_FOLDER)
        if remark and not remark[1]:
            doubt = remark[0].removeprefix(" (may have been ").removesuffix(" since)")
            self._put(_File(path, anchor, doubt=doubt))
        else:
            self._put(_File(path, anchor, remark[1] if remark else ""))

    def note(self, path: str, anchor: str, change: str = "") -> None:
        key = self._put(_File(path, anchor, change))
        self._uncommitted.add(key)
        self._commit_of.pop(key, None)
        while self._gone and change not in GONE and key.strip("/"):
            key = posixpath.dirname(key)
            if key in self._gone:  # The folder is back.
                self._drop(key)

    def apply(self, found: FileChange, anchor: str, cwd: str) -> None:
        is_plain_write = found.change in (Change.WRITTEN, Change.EDITED) and is_absolute(found.path)
        matching = [path_key(found.path)] if is_plain_write else self._matching(found.path)
        if found.change is Change.CLEARED and not self._gone.issuperset(matching):
            found = found._replace(change=Change.REMOVED)
        if found.change in (*GONE, Change.RESTORED):
            for key in matching:
                is_same = is_absolute(key) == is_absolute(found.path)
                self._follow(key, found._replace(proved=found.proved and is_same), anchor)
        else:
            for key in self._gone.intersection(matching):
                self._drop(key)
        if (
            found.proved
            and found.change is not Change.RESTORED
            and not _is_scratch(found.path, cwd)
        ):
            is_listed = any(key in self._files and key != found.path for key in matching)
            if is_absolute(found.path) or found.change in GONE or not is_listed:
                self.note(found.path, anchor, found.change)

    def forget(self, path: str) -> None:
        for key in self._matching(path):
            self._drop(key)

    def may_remake(self, script: str) -> bool:
        return any(posixpath.basename(key) in script for key in self._gone)

    def forget_removals_named_by(self, command: Command) -> None:
        """A program that names a removed file, as `cc -o app` does, may have made it again."""
        names = {posixpath.basename(word.rstrip("/")) for word in command.words}
        for key in [key for key in self._gone if posixpath.basename(key) in names]:
            self._drop(key)

    def committed(self, anchor: str, *, amends: bool) -> None:
        if amends and self._commit_of:
            amended = next(reversed(self._commit_of.values()))
            self._uncommitted.update(k for k, at in self._commit_of.items() if at == amended)
        self._commit_of |= dict.fromkeys(self._uncommitted, anchor)
        self._uncommitted.clear()

    def undo(self, commits: list[str]) -> None:
        """Note that the commits at these anchors were taken back, with what they changed."""
        for key in [key for key, anchor in self._commit_of.items() if anchor in commits]:
            if key in self._gone:
                self._drop(key)
            elif key in self._files:
                self._files[key] = self._files[key]._replace(doubt=Change.RESTORED)

    def reset(self, folder: str) -> None:
        """After `git reset --hard`, which spares untracked files, any edit may be undone."""
        for key in (self._uncommitted & self._files.keys()) - self._gone:
            if not is_absolute(folder) or is_within(key, folder):
                self._files[key] = self._files[key]._replace(doubt=Change.RESTORED)

    def _follow(self, key: str, found: FileChange, anchor: str) -> None:
        file = self._files[key]
        if key in self._gone:
            if found.change is Change.RESTORED:
                self._drop(key)
        elif not found.proved or (found.change is Change.RESTORED and key != path_key(found.path)):
            self._files[key] = file._replace(doubt=found.change.removesuffix(" if it existed"))
        elif found.change is Change.RESTORED:
            self.note(file.path, anchor, found.change)
        else:
            self._drop(key)
            if found.destination and key.startswith(folder := f"{path_key(found.path)}/"):
                self.note(f"{found.destination}/{key.removeprefix(folder)}", anchor, Change.WRITTEN)

    def _matching(self, path: str) -> list[str]:
        wanted = path_key(path)
        if not is_absolute(wanted):
            return [key for key in self._files if f"/{wanted}/" in f"/{key}/"]
        if not re.search(r"[*?]", wanted):
            folder = f"{wanted}/"
            return [key for key in self._files if key == wanted or key.startswith(folder)]
        depth = wanted.count("/") + 1
        return [k for k in self._files if fnmatchcase("/".join(k.split("/")[:depth]), wanted)]

    def _put(self, file: _File) -> str:
        key = path_key(file.path)
        self._drop(key)
        self._files[key] = file
        if file.change in GONE:
            self._gone.add(key)
        return key

    def _drop(self, key: str) -> None:
        self._files.pop(key, None)
        self._gone.discard(key)


def is_inferred(text: str) -> bool:
    return text.endswith(_INFERRED)


def _text(file: _File) -> str:
    path = file.path if file.path.isprintable() else ascii(file.path)
    if file.change and not is_absolute(file.path):
        path = _UNKNOWN_FOLDER + path
    if file.doubt:
        return f"{path} (may have been {file.doubt} since)"
    return f"{path} ({file.change}{_INFERRED}" if file.change else path
