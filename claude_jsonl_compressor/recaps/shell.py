"""What a shell command plainly did. Where that takes running it to know, nothing is said."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

_HEREDOC = re.compile(
    r"""(?<!<)<<-?[ \t]*(['"]?)\\?(\w+)\1([^\n]*)\n(.*?)^[ \t]*\2[ \t]*$""",
    re.DOTALL | re.MULTILINE,
)
_QUOTED = r"""'[^']*'|"(?:[^"\\]|\\.)*+"|\\."""
_TOKEN = re.compile(
    r"#[^\n]*|\(\(.*?\)\)|\[\[.*?\]\]|\\\n"
    r"|(?P<redirect>[\d&]?>>?[|&]?(?!\()|<+)|(?P<separator>&&|\|\||[;|&\n()])"
    rf"""|(?P<word>(?:{_QUOTED}|\$\([^()]*\)|`[^`]*`|[^\s;|&()<>'"])++)""",
    re.DOTALL,
)
_BODY = re.compile(r"\0(\d+)\0")
_OPENERS, _CLOSERS = ("if", "for", "while", "until", "case", "{"), ("fi", "done", "esac", "}")
_PREFIX = re.compile(r"\w+=.*|sudo|command|env|time|then|do|else|!", re.DOTALL)
_MAY_CHANGE_FILES = re.compile(r">(?!&| ?/dev/)|\b(?:sed|mv|rm|tee|cp)\b")
_UNKNOWABLE = re.compile(r"[$`\0{]|^/dev/|^-$|^$")
_WRAPPED = 5  # Words in which git may follow a wrapper, as in `timeout 60 git`.
_NOT_RUNNING = ("echo", "printf", "grep", "rg", "man", "ssh", "which", "docker")
_COMMITTING = ("commit", "cherry-pick", "revert")


@dataclass(slots=True)
class Command:
    """One simple command of a script."""

    certain: bool  # It ran if the script succeeded.
    words: list[str] = field(default_factory=list)
    targets: list[str] = field(default_factory=list)  # Of its redirects.
    heredoc: str = ""

    @property
    def git(self) -> list[str]:
        """Git's subcommand and what follows it."""
        names = [posixpath.basename(word).removesuffix(".exe") for word in self.words[:_WRAPPED]]
        if "git" not in names or names[0] in _NOT_RUNNING:
            return []
        rest = self.words[names.index("git") + 1 :]
        while rest and rest[0].startswith("-"):
            rest = rest[2:] if rest[0] in ("-C", "-c") else rest[1:]
        return rest

    @property
    def message(self) -> str:
        """Of a commit, where the command states one."""
        stated = []
        for word, following in pairwise([*self.git, ""]):
            if re.fullmatch(r"-[a-zA-Z]*m|--message", word):
                word = f"-m{following}"
            if found := re.fullmatch(r"(?:-m|--message=)@?(.+)", word, re.DOTALL):
                stated.append(found[1].strip())
        return self.heredoc.strip() or "\n".join(text for text in stated if "$(" not in text)


def commands_in(script: str) -> list[Command]:
    bodies: list[str] = []

    def set_aside(found: re.Match[str]) -> str:
        bodies.append(found[4])
        return f"< \0{len(bodies) - 1}\0 {found[3]}"

    commands, redirect, depth = [Command(True)], "", 0
    for token in _TOKEN.finditer(_HEREDOC.sub(set_aside, script.replace("\0", ""))):
        current = commands[-1]
        if token["separator"]:
            commands.append(Command(not depth and token[0] != "||"))
        elif token["word"]:
            word = re.sub(_QUOTED, _unquoted, token[0], flags=re.DOTALL)
            if body := _BODY.search(word):
                current.heredoc = bodies[int(body[1])]
            if ">" in redirect and not redirect.endswith("&"):
                current.targets.append(word)
            elif not redirect and (current.words or not _PREFIX.fullmatch(word)):
                depth += 0 if current.words else (word in _OPENERS) - (word in _CLOSERS)
                current.words.append(word)
        redirect = token["redirect"] or ""
    return commands


def _unquoted(found: re.Match[str]) -> str:
    text = found[0]
    if text[0] == '"':
        return re.sub(r'\\(["\\$`])', r"\1", text[1:-1])
    return text[1:] if text[0] == "\\" else text[1:-1]


def commits_in(script: str) -> list[Command]:
    if "git" not in script or not any(name in script for name in _COMMITTING):
        return []
    found = (c for c in commands_in(script) if c.git[:1] and c.git[0] in _COMMITTING)
    return [c for c in found if {"--dry-run", "--help", "--no-commit", "--abort"}.isdisjoint(c.git)]


def changed_files(script: str, folder: str) -> Iterator[tuple[str, str]]:
    """Each path, with what became of it. `folder` is where the script started."""
    for command in commands_in(script) if _MAY_CHANGE_FILES.search(script) else ():
        if command.words[:1] in (["cd"], ["pushd"], ["popd"]):
            known = command.certain and len(command.words) == 2 and "(" not in script
            folder = _resolved(folder, command.words[1]) if known else "$"
        if command.certain:
            for name, change in _changes(command):
                if not _UNKNOWABLE.search(name) and not _UNKNOWABLE.search(
                    path := _resolved(folder, name)
                ):
                    yield path, change


def _resolved(folder: str, name: str) -> str:
    if name.startswith(("/", "~")) or not folder.startswith(("/", "~", "$")):
        return name
    return "$" if "$" in folder + name else posixpath.normpath(posixpath.join(folder, name))


def _changes(command: Command) -> Iterator[tuple[str, str]]:
    yield from ((target, "written") for target in command.targets)
    program, *arguments = command.git or command.words or [""]
    options = [word for word in arguments if word.startswith("-")]
    names = [word for word in arguments if word and not word.startswith("-")]
    if not {"--cached", "--dry-run", "--help", "-t"}.isdisjoint(options):
        return
    if program == "rm":
        yield from ((name, "removed") for name in names)
    elif program == "tee":
        yield from ((name, "written") for name in names)
    elif program in ("mv", "cp") and len(names) > 1:
        *sources, target = names
        into = len(sources) > 1 or target.endswith(("/", "."))
        for name in sources:
            yield from [(name, "moved away")] * (program == "mv")
            yield posixpath.join(target, posixpath.basename(name)) if into else target, "written"
    elif program == "sed" and any(re.match(r"-[nErsz]*i|--in-place", o) for o in options):
        scripts = sum(option in ("-e", "-f") for option in options) or 1
        yield from ((name, "edited") for name in [n for n in names if n != ".bak"][scripts:])
