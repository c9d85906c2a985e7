"""What a script's exit status and output prove about each of its simple commands.

Every way through the script that ends in the observed status is considered, and a fact counts only
if it holds on all of them. The parser is our own because tree-sitter-bash binds a redirect to the
whole list before it, and so reads `a && b 2>&1 | c` as `(a && b) | c`.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from ..patterns import lazy_pattern

_HEREDOC = re.compile(
    r"""(?<!<)<<-?[ \t]*(['"]?)\\?(\w+)\1([^\n]*)\n(.*?)^[ \t]*\2[ \t]*$""",
    re.DOTALL | re.MULTILINE,
)
_SUBSTITUTION = r"\$\((?:[^()]|\([^()]*+\))*+\)"
_QUOTED = re.compile(rf"""'[^']*'|"(?:{_SUBSTITUTION}|[^"\\]|\\.)*+"|\\.""", re.DOTALL)
_TOKEN = re.compile(
    r"#[^\n]*|\\\n|(?P<test>\(\([^;&|]*?\)\)|\[\[.*?\]\])"
    r"|(?P<redirect>[\d&]?>>?[|&]?(?!\()|<+&?)|(?P<operator>&&|\|[|&]|[;|&\n()])"
    rf"""|(?P<word>(?:{_QUOTED.pattern}|{_SUBSTITUTION}|`[^`]*`|[^\s;|&()<>'"])++)"""
    r"""|(?P<stray>['"])""",
    re.DOTALL,
)
_QUOTING = frozenset("'\"\\")
_BODY = re.compile(r"\0(\d+)\0")
_CLOSERS = {"(": ")", "{": "}", "if": "fi", "case": "esac"} | dict.fromkeys(
    ("for", "while", "until", "select"), "done"
)
_BETWEEN = ("\n", ";", "then", "do", "else", "elif")
_PREFIX = re.compile(r"\w+=.*|sudo|env|time|nohup", re.DOTALL)
_CHANGING_FOLDER = ("cd", "pushd", "popd", "Set-Location")
_DEEPEST = 40
_REMEMBERED = 600
# These always say so when they fail, so their silence proves that they did not.
_COMPLAINING = frozenset(
    {"cd", "pushd", "rm", "mv", "cp", "mkdir", "sed", "tee", "cat", "touch", "chmod"}
)
_INFALLIBLE = frozenset({"true", ":", "echo", "printf", "set", "export"})
_BAD_SYNTAX = ("syntax error", "parse error", "unexpected EOF")
_SYNTAX_ERROR = lazy_pattern(rf"(?m)^\S*(?:sh|eval\)?):.*(?:{'|'.join(_BAD_SYNTAX)})")
_GIT_COMPLAINT = re.compile(r"fatal:|error:|usage:|git:|paths are ignored")
_NO_MATCH = "no matches found: "  # Zsh gives up on a command whose glob matches nothing.


@dataclass(slots=True, eq=False)
class Command:
    """One simple command. `ran` and `passed` are None where nothing proves them either way."""

    text: str = ""  # As it was typed, less redirects and any here-document.
    words: list[str] = field(default_factory=list)
    program: str = ""  # The first word, without its folder.
    environment: list[str] = field(default_factory=list)  # Assignments before the program.
    targets: list[str] = field(default_factory=list)  # The files that its output goes to.
    heredoc: str = ""
    muted: bool = False  # Its complaints may not have reached the output.
    folder: str = ""  # Where it ran. Empty if unknown, and relative if the start is.
    ran: bool | None = None
    passed: bool | None = None
    wrote_targets: bool = False
    suspect: bool = False  # Its failure may be why the script failed.


class _Form(Enum):
    SEQUENCE = auto()
    SUBSHELL = auto()
    BACKGROUND = auto()
    AND_OR = auto()
    PIPELINE = auto()
    NOT = auto()
    OPAQUE = auto()  # A loop, a condition or a function: any part of it may have run.


@dataclass(slots=True)
class _Group:
    form: _Form
    parts: list["Command | _Group"]
    operators: list[str] = field(default_factory=list)  # Between the parts of an AND_OR.


_Node = Command | _Group


def commands_in(
    script: str, succeeded: bool | None = None, output: str | None = None, folder: str = ""
) -> list[Command]:
    """Return the script's simple commands in order, each with what is proved of it.

    `succeeded` is None where the script did not run to its end, and `output` where some is missing.
    """
    return _followed(script, succeeded, output, folder)[0]


def folder_after(script: str, output: str | None, folder: str) -> str:
    """Return where a script that succeeded left the shell, or nothing if that is not known."""
    return _followed(script, True, output, folder)[1]


@lru_cache(maxsize=_REMEMBERED)  # Each part of a recap asks about the same recent calls.
def _followed(
    script: str, succeeded: bool | None, output: str | None, folder: str
) -> tuple[list[Command], str]:
    tree = _Parser(script).script()
    commands = list(_commands(tree))
    if succeeded is not None and not (output and _tells_of_bad_syntax(output)):
        _Proof(commands, output).apply(tree, succeeded)
    return commands, _locate(tree, folder.replace("\\", "/"))


def _tells_of_bad_syntax(output: str) -> bool:
    return any(map(output.__contains__, _BAD_SYNTAX)) and bool(_SYNTAX_ERROR.search(output))


def substituted_in(command: Command) -> list[Command]:
    """Return the commands in its `$(…)`. Their status is never known."""
    scripts = re.findall(_SUBSTITUTION, command.text) if "$(" in command.text else []
    return [inner for each in scripts for inner in commands_in(each[2:-1], folder=command.folder)]


def resolved(folder: str, name: str) -> str:
    """Return the path of `name` in the folder, or nothing where only the shell could tell it."""
    if not name or re.search(r"[$`\0{]|^-$", name):
        return ""
    if not re.match(r"[/~]|[A-Za-z]:[/\\]", name):
        if not folder:
            return ""
        name = posixpath.join(folder, name)
    return posixpath.normpath(name.replace("\\", "/"))


def _commands(node: _Node) -> Iterator[Command]:
    if isinstance(node, Command):
        yield node
    else:
        for part in node.parts:
            yield from _commands(part)


def _locate(node: _Node, folder: str) -> str:
    """Give each command its folder, and return the one that the shell is in afterwards."""
    if isinstance(node, Command):
        node.folder = folder
        if node.program not in _CHANGING_FOLDER or False in (node.ran, node.passed):
            return folder
        return resolved(folder, node.words[1]) if node.passed and len(node.words) == 2 else ""
    inner = folder
    for part in node.parts:
        inner = _locate(part, folder if node.form is _Form.PIPELINE else inner)
    return folder if node.form in (_Form.SUBSHELL, _Form.BACKGROUND, _Form.PIPELINE) else inner


class _Parser:
    def __init__(self, script: str) -> None:
        self._bodies: list[str] = []
        script = script.replace("\0", "")
        script = _HEREDOC.sub(self._set_aside, script) if "<<" in script else script
        tokens = _TOKEN.finditer(script)
        self._tokens = [(token.lastgroup, token[0]) for token in tokens if token.lastgroup]
        self._tokens.reverse()
        self._understood = all(kind != "stray" for kind, _ in self._tokens)
        self._depth = 0

    def _set_aside(self, found: re.Match[str]) -> str:
        self._bodies.append(found[4])
        return f"< \0{len(self._bodies) - 1}\0 {found[3]}"

    def script(self) -> _Node:
        parts = self._list("")
        return _Group(_Form.SEQUENCE if self._understood else _Form.OPAQUE, parts)

    @property
    def _next(self) -> str:
        return self._tokens[-1][1] if self._tokens else ""

    def _take(self, *texts: str) -> str:
        tokens = self._tokens
        return tokens.pop()[1] if tokens and tokens[-1][1] in texts else ""

    def _list(self, closer: str) -> list[_Node]:
        parts: list[_Node] = []
        self._depth += 1
        if self._depth > _DEEPEST:
            self._tokens.clear()
        while self._tokens and self._next != closer:
            if self._take(")", "&", "|", "|&", "&&", "||"):
                self._understood = self._understood and closer == "esac"
            elif not self._take(*_BETWEEN):
                part = self._and_or()
                parts.append(_Group(_Form.BACKGROUND, [part]) if self._take("&") else part)
        if closer and not self._take(closer):
            self._understood = False
        self._depth -= 1
        return parts

    def _and_or(self) -> _Node:
        group = _Group(_Form.AND_OR, [self._pipeline()])
        while operator := self._take("&&", "||"):
            group.operators.append(operator)
            group.parts.append(self._pipeline())
        return group if group.operators else group.parts[0]

    def _pipeline(self) -> _Node:
        while self._take("\n"):
            pass
        negated, stages = self._take("!"), [self._stage()]
        while pipe := self._take("|", "|&"):
            for command in _commands(stages[-1]) if pipe == "|&" else ():
                command.muted = True
            stages.append(self._stage())
        node = _Group(_Form.PIPELINE, stages) if len(stages) > 1 else stages[0]
        return _Group(_Form.NOT, [node]) if negated else node

    def _stage(self) -> _Node:
        while self._take("\n"):
            pass
        if opener := self._take(*_CLOSERS):
            form = {"(": _Form.SUBSHELL, "{": _Form.SEQUENCE}.get(opener, _Form.OPAQUE)
            if opener in ("for", "select", "case"):
                self._simple()  # Its variable and values are no command.
            group = _Group(form, self._list(_CLOSERS[opener]))
            if self._tokens and self._tokens[-1][0] == "redirect":
                redirects = self._simple()
                for command in _commands(group):
                    command.muted = command.muted or redirects.muted
            return group
        if self._take("function") and self._tokens:
            self._tokens.pop()
            return self._function()
        command = self._simple()
        if self._next != "(":
            return command
        if len(self._tokens) > 1 and self._tokens[-2][1] == ")" and len(command.words) == 1:
            return self._function()
        # An array or a process substitution, whose words are not commands of this script.
        while self._take("("):
            self._list(")")
            command.words += ["$()", *self._simple().words]
            command.program = command.program or "$()"
        return command

    def _function(self) -> _Node:
        while self._take("(", ")", "\n"):
            pass
        return _Group(_Form.OPAQUE, self._list("}") if self._take("{") else [])

    def _simple(self) -> Command:
        command, redirect, typed = Command(), "", []
        while self._tokens and self._tokens[-1][0] != "operator":
            kind, text = self._tokens.pop()
            if kind == "test":
                command.words.append("test")
            elif kind == "word":
                word = text if _QUOTING.isdisjoint(text) else _QUOTED.sub(_unquoted, text)
                if body := _BODY.search(word) if self._bodies else None:
                    command.heredoc = self._bodies[int(body[1])]
                if not redirect:
                    typed.append('"…"' if body else text)
                if ">" in redirect and not redirect.endswith("&"):
                    command.targets.append(word)
                elif not redirect and (command.words or not _PREFIX.fullmatch(word)):
                    command.words.append(word)
                elif not redirect and "=" in word:
                    command.environment.append(word)
            redirect = text if kind == "redirect" else ""
            command.muted = command.muted or redirect.startswith(("2", "&"))
        command.text = " ".join(typed)
        command.program = "".join(command.words[:1]).rpartition("/")[2].removesuffix(".exe")
        return command


def _unquoted(found: re.Match[str]) -> str:
    text = found[0]
    if text[0] == '"':
        return re.sub(r'\\(["\\$`])', r"\1", text[1:-1]) if "\\" in text else text[1:-1]
    return text[1:].strip("\n") if text[0] == "\\" else text[1:-1]


class _Ending(NamedTuple):
    passed: bool
    exits: bool = False  # The shell ends here.


class _Facts(NamedTuple):
    """Sets of commands, one bit for each, over all the ways to one ending."""

    ran: int = 0  # These three hold on every way.
    passed: int = 0
    failed: int = 0
    reached: int = 0  # These two hold on some way.
    suspects: int = 0

    def then(self, later: "_Facts") -> "_Facts":
        return _Facts(
            self.ran | later.ran,
            self.passed | later.passed,
            self.failed | later.failed,
            self.reached | later.reached,
            later.suspects,
        )

    def otherwise(self, other: "_Facts") -> "_Facts":
        return _Facts(
            self.ran & other.ran,
            self.passed & other.passed,
            self.failed & other.failed,
            self.reached | other.reached,
            self.suspects | other.suspects,
        )


_Ways = dict[_Ending, _Facts]
_PASS, _FAIL = _Ending(True), _Ending(False)


def _add(ways: _Ways, ending: _Ending, facts: _Facts) -> None:
    ways[ending] = ways[ending].otherwise(facts) if ending in ways else facts


class _Proof:
    def __init__(self, commands: list[Command], output: str | None) -> None:
        self._bits = {command: 1 << at for at, command in enumerate(commands)}
        if any(command.program == "exec" for command in commands) or _NO_MATCH in (output or ""):
            output = None
        self._output = output
        options = [word for c in commands if c.program == "set" for word in c.words[1:]]
        # The client runs a script as `eval … && …`, where bash ignores `set -e` and zsh does not.
        # So it may have ended the script early, but it never proves that a command passed.
        self._may_exit_early = any(re.match(r"-\w*[eu]|errexit|nounset", o) for o in options)
        self._may_pipefail = "pipefail" in options
        self._pipefail_setters = sum(
            bit for c, bit in self._bits.items() if c.program == "set" and "pipefail" in c.words
        )
        if any(option.startswith("+") for option in options):
            self._pipefail_setters = 0

    def apply(self, tree: _Node, succeeded: bool) -> None:
        facts = self._in_subshell(tree, False).get(_Ending(succeeded))
        if facts is None:
            return
        for command, bit in self._bits.items():
            if facts.ran & bit or not facts.reached & bit:
                command.ran = bool(facts.ran & bit)
            if (facts.passed | facts.failed) & bit:
                command.passed = bool(facts.passed & bit)
            command.suspect = not succeeded and bool(facts.suspects & bit)
            command.wrote_targets = bool(
                command.passed or (command.ran and self._opened_targets(command))
            )

    def _opened_targets(self, command: Command) -> bool:
        output = self._output
        return not command.targets or (
            output is not None
            and not any(f"{t}: " in output or f": {t}" in output for t in command.targets)
        )

    def _statuses(self, command: Command) -> tuple[bool, ...]:
        program = command.program
        if program == "false":
            return (False,)
        if program == "exit" and command.words[1:2] and command.words[1].isdecimal():
            return (command.words[1] == "0",)
        if program in _INFALLIBLE and self._opened_targets(command):
            return (True,)
        if program in _COMPLAINING and self._output is not None and not command.muted:
            if program == "cd" and f"cd: {command.words[-1]}: No such" in self._output:
                return (False,)
            is_silent = f"{program}:" not in self._output and ": No such file" not in self._output
            if is_silent and self._opened_targets(command):
                return (True,)
        is_git_on_files = program == "git" and command.words[1:2] in (["mv"], ["rm"], ["add"])
        if is_git_on_files and self._output is not None and not command.muted:
            return (True, False) if _GIT_COMPLAINT.search(self._output) else (True,)
        return True, False

    def _ways(self, node: _Node, pipefail: bool) -> _Ways:
        if isinstance(node, Command):
            bit = self._bits[node]
            exits = node.program in ("exit", "return") or (
                node.program == "exec" and len(node.words) > 1
            )
            facts = {True: _Facts(bit, bit, 0, bit), False: _Facts(bit, 0, bit, bit, bit)}
            return {_Ending(status, exits): facts[status] for status in self._statuses(node)}
        match node.form:
            case _Form.SEQUENCE | _Form.AND_OR:
                return self._in_turn(node, pipefail)
            case _Form.SUBSHELL:
                return self._in_subshell(_Group(_Form.SEQUENCE, node.parts), pipefail)
            case _Form.PIPELINE:
                return self._piped(node.parts, pipefail)
            case _Form.NOT:
                return {
                    ending if ending.exits else _Ending(not ending.passed): facts
                    for ending, facts in self._ways(node.parts[0], pipefail).items()
                }
        inside = list(_commands(node))
        reached = sum(self._bits[command] for command in inside)
        if node.form is _Form.BACKGROUND:
            return {_PASS: _Facts(reached=reached)}
        endings = [_PASS, _FAIL]
        if any(command.program in ("exit", "exec") for command in inside):
            endings += [_Ending(True, exits=True), _Ending(False, exits=True)]
        return dict.fromkeys(endings, _Facts(reached=reached, suspects=reached))

    def _in_turn(self, group: _Group, pipefail: bool) -> _Ways:
        ways: _Ways = {_PASS: _Facts()}
        operators = [";", *group.operators] if group.operators else [";"] * len(group.parts)
        for operator, part in zip(operators, group.parts, strict=True):
            before, ways, own = ways, {}, self._ways(part, pipefail)
            for ending, facts in before.items():
                if ending.exits or operator == ("||" if ending.passed else "&&"):
                    _add(ways, ending, facts)
                    continue
                if self._may_exit_early and operator == ";" and not ending.passed:
                    _add(ways, _Ending(False, exits=True), facts)
                for later, added in own.items():
                    joined = facts.then(added)
                    if operator == "||":  # In `make || exit 1`, the cause is `make`.
                        joined = joined._replace(suspects=facts.suspects | added.suspects)
                    _add(ways, later, joined)
            if isinstance(part, Command) and operator != "||":
                pipefail = pipefail or bool(self._bits[part] & self._pipefail_setters)
        return ways

    def _in_subshell(self, node: _Node, pipefail: bool) -> _Ways:
        ways: _Ways = {}
        for ending, facts in self._ways(node, pipefail).items():
            _add(ways, _Ending(ending.passed), facts)
        return ways

    def _piped(self, stages: list[_Node], pipefail: bool) -> _Ways:
        ways: _Ways = {_PASS: _Facts()}
        for stage in stages:
            before, ways, own = ways, {}, self._in_subshell(stage, pipefail)
            for ending, facts in before.items():
                for later, added in own.items():
                    joined = facts.then(added)
                    if ending.passed or not pipefail:
                        _add(ways, later, joined)
                    if not ending.passed and self._may_pipefail:
                        _add(ways, _FAIL, joined._replace(suspects=facts.suspects | added.suspects))
        return ways
