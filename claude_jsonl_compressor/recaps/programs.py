"""What a simple command is for: a test or build, a mere look, or some other action."""

import posixpath
import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ..history import ToolCall
from .shell import Command, commands_in

# What only starts another program, with its options.
_WRAPPER = re.compile(
    r"(?:(?:timeout(?: -\S+)* \S+|nice|command|exec|npx|bunx|uvx|rtk|python[\d.]* -m|py -m"
    r"|(?:uv|poetry|pipenv|pdm|hatch) run|(?:bundle|pnpm|npm|mise) exec)(?: -\S+)* )*"
)
# Their failure answers a question, or is a slip. It leaves nothing to mend.
_PROBE = re.compile(
    r"(?:[ef]?grep|rg|ag|find|fd|ls|lsd|tree|cat|head|tail|less|wc|sort|uniq|cut|tr|awk|sed|jq|tee"
    r"|diff|cmp|comm|stat|file|du|df|test|\[|which|type|where|whereis|command|cd|pushd|popd|pwd"
    r"|echo|printf|true|false|exit|set|export|source|\.|read|sleep|ps|pgrep|pkill|kill|lsof|xargs"
    r"|od|xxd|printenv|ping|mkdir|rm|mv|cp|touch|(?:Get|Select|Write|Out)-\w+"
    r"|Test-Path|Set-Location"
    r"|git (?:diff|log|show|status|grep|blame|ls-\w+|rev-\w+|cat-file|merge-base|check-ignore"
    r"|config|describe|branch|remote|add|mv|rm|stash)"
    r"|gh \w+ (?:view|list|checks|status|diff)"
    r"|(?:wsl (?:-\S+ )*)?(?:python[\d.]*|node|ruby|perl|bash|zsh|sh|pwsh)(?: -\S+)*"
    r" (?:-|-l?[ce]|\S*/[Tt]e?mp/\S*)"
    r"|.* (?:--help|--version))(?: |$)|(?:python[\d.]*|node)$|$"
)
_KINDS = {
    "test": r"py\.?test|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|nextest|tests?",
    "lint": r"ruff|flake8|pylint|eslint|biome|golangci-lint|rubocop|shellcheck|clippy|credo|vet"
    r"|markdownlint[\w-]*|lint",
    "types": r"mypy|pyright|tsc|dialyzer|type-?check",
    "build": r"build|compile|check|verify|ci|ninja|xcodebuild",
}
_CHECK = re.compile("|".join(rf"(?P<{k}>(?:{names})(?:[:_.-].*)?)" for k, names in _KINDS.items()))
_CHECK_WORD = re.compile(rf"(?<![\w-])(?:make|{'|'.join(_KINDS.values())})(?![a-z/])")
# The project's own entry points, which run whatever tools it has.
_TASK_RUNNERS = frozenset({"make", "just", "mise", "task", "rake"})
_PACKAGE_RUNNERS = frozenset({"npm", "pnpm", "yarn", "bun"})
_RUN_BY_PACKAGES = _PACKAGE_RUNNERS | {"jest", "vitest", "mocha", "eslint", "biome", "tsc"}
_TOOLCHAINS = frozenset(
    {"go", "cargo", "mix", "dotnet", "mvn", "gradle", "gradlew", "swift", "deno", "bazel", "zig"}
)
_FILTERS = frozenset({"-k", "-m", "-t", "-run", "--filter", "--grep"})
_VALUED_OPTIONS = frozenset({"-n", "-j", "-o", "-timeout", "--timeout", "-count", "--tb"})
# Options that change how a run is shown or paced, but not what it covers.
_NEUTRAL_OPTION = re.compile(
    r"-[qvxs]+$|-[nj]\d*$|-o$|--$|--?(?:verbose|quiet|silent|count|timeout|tb|color|no-header"
    r"|noEmit|maxfail|cov|reporter|durations|nocapture)|--run$"
)
_WRAPPED = 5  # Words in which git may follow a wrapper, as in `timeout 60 git`.
_NOT_RUNNING = ("echo", "printf", "grep", "rg", "man", "ssh", "which", "docker")


class Job(NamedTuple):
    """What a command sets out to do, so that two spellings of it can be compared."""

    kind: str  # "test", "lint", "types" or "build"; empty for any other action.
    program: str
    action: str  # The subcommand or script, as in `go test`.
    paths: tuple[str, ...]  # Empty for a check of everything. Of another action, its arguments.
    options: frozenset[str]  # Those that may narrow or change it.
    folder: str

    def covers(self, other: "Job") -> bool:
        """Whether running this does all that `other` did."""
        if not are_nested(self.folder, other.folder):
            return False
        if not (self.kind and other.kind):
            same = (self.program, self.action) == (other.program, other.action)
            return same and self.options <= other.options and self.paths == other.paths
        if not self.options <= other.options:
            return False
        if (self.program, self.action) != (other.program, other.action):
            runs_it = self.program in _TASK_RUNNERS or (
                self.program in _PACKAGE_RUNNERS and other.program in _RUN_BY_PACKAGES
            )
            is_general = self.action in ("test", "lint", "typecheck", "build")
            compiles = self.program == other.program in _TOOLCHAINS and other.action == "build"
            if not (is_general and ((runs_it and self.kind == other.kind) or compiles)):
                return False
        return not self.paths or (
            bool(other.paths) and all(any(is_within(o, p) for p in self.paths) for o in other.paths)
        )

    def retries(self, other: "Job") -> bool:
        """Whether this is another attempt at it, as `git push -u origin x` is at `git push`."""
        if self.kind or other.kind:
            settings = {option for option in self.options if not option.startswith("-")}
            return self._replace(options=self.options - settings).covers(other)
        same = (self.program, self.action) == (other.program, other.action)
        return same and set(other.paths) <= set(self.paths)


def commands_of(call: ToolCall, folder: str = "") -> list[Command]:
    """Return the simple commands of a shell call, with what its result proves of each."""
    if not call.ran:
        return []
    output = call.whole_output if call.tool == "Bash" else None
    return commands_in(call.command, call.succeeded, output, folder or call.cwd)


def runs_a_check(call: ToolCall) -> bool:
    """Whether it runs tests, a build or a linter."""
    commands = commands_of(call) if _CHECK_WORD.search(call.command) else []
    return any((job := job_of(command)) and job.kind for command in commands)


@lru_cache(maxsize=2000)
def job_of(command: Command) -> Job | None:
    """Return None for a command that only looks, or that prepares for the next."""
    words = _unwrapped(command)
    if _PROBE.match(" ".join(words).replace("\n", " ")) or command.words[:2] == ["command", "-v"]:
        return None
    program, *rest = words
    if git := git_arguments(command):
        is_probe = _PROBE.match(f"git {git[0]}")
        return None if is_probe else Job("", "git", git[0], (), frozenset(), command.folder)
    action = ""
    if program in _TASK_RUNNERS | _PACKAGE_RUNNERS | _TOOLCHAINS | {"ruff", "golangci-lint"}:
        rest = rest[1:] if rest[:1] == ["run"] and program not in _TOOLCHAINS else rest
        action = next((word for word in rest if not word.startswith("-")), "")
        if action:
            rest.remove(action)
    found = _CHECK.fullmatch(program) or _CHECK.fullmatch(action)
    kind = found.lastgroup or "" if found else ""
    if (program, action) == ("make", ""):
        kind = "build"
    elif program in _PACKAGE_RUNNERS and action == "ci":  # It installs.
        kind = ""
    paths, options = [], set(command.environment)
    for before, word in pairwise(["", *rest]):
        if before in _FILTERS:
            options.add(f"{before} {word}")
        elif word.startswith("-"):
            if word not in _FILTERS and not _NEUTRAL_OPTION.match(word):
                options.add(word)
        elif before not in _VALUED_OPTIONS:
            paths.append(posixpath.normpath(word.removesuffix("...").replace("::", "/")))
    whole = bool(kind) and "." in paths
    return Job(
        kind, program, action, () if whole else tuple(paths), frozenset(options), command.folder
    )


def _unwrapped(command: Command) -> list[str]:
    words = [command.program, *command.words[1:]]
    wrapper = _WRAPPER.match(" ".join(word.replace(" ", "_") for word in words))
    first, *rest = words[wrapper[0].count(" ") if wrapper else 0 :]
    return [posixpath.basename(first), *rest]


@lru_cache(maxsize=2000)
def git_arguments(command: Command) -> list[str]:
    """Return git's subcommand and what follows it."""
    if "git" not in " ".join(command.words[:_WRAPPED]):
        return []
    names = [posixpath.basename(word).removesuffix(".exe") for word in command.words[:_WRAPPED]]
    if "git" not in names or names[0] in _NOT_RUNNING:
        return []
    rest = command.words[names.index("git") + 1 :]
    while rest and rest[0].startswith("-"):
        rest = rest[2:] if rest[0] in ("-C", "-c") else rest[1:]
    return rest


def path_key(path: str) -> str:
    """Return one spelling for `C:\\app`, `C:/app` and Git Bash's `/c/app`."""
    path = path.replace("\\", "/")
    return f"/{path[0].lower()}{path[2:]}" if path[1:3] == ":/" else path


def is_absolute(path: str) -> bool:
    return path_key(path).startswith(("/", "~"))


def is_within(path: str, folder: str) -> bool:
    return f"{path_key(path)}/".startswith(f"{path_key(folder).rstrip('/')}/")


def are_nested(one: str, other: str) -> bool:
    """Whether two folders may belong to one project. An unknown folder may belong to any."""
    are_known = is_absolute(one) and is_absolute(other)
    return not are_known or is_within(one, other) or is_within(other, one)
