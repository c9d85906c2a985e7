"""The commits that a session made and that still stand."""

import re
from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from ..claude.transcript.tool_output import COMMIT
from ..text import one_line
from .programs import are_nested, git_arguments
from .shell import Command, resolved

_COMMITTING = ("commit", "cherry-pick", "revert")
_NO_COMMIT = {"--dry-run", "--help", "--no-commit", "--abort", "--quit"}
_LOGGED = re.compile(r"(?m)^[* ]*([0-9a-f]{7,40}) (?:\([^)\n]*\) )?(.+)")
_STEPS_BACK = re.compile(r"(?:HEAD|@)(?:~(\d{1,4})|([~^]*))")
_PLAIN_LOG_OPTION = re.compile(r"--oneline|--decorate|--stat|--(?:format|pretty)=.*|-?n?\d*|HEAD")
_FILTERS = ("grep", "rg", "tail", "sed", "awk", "sort", "tac")
_NO_HASH = "no hash shown: "
_AMENDS = " (amends the one before)"  # As earlier releases stored it.
_STORED = re.compile(r"([0-9a-f]{7,40})(?: on (.+?):)? (.*)")
_LONGEST_TEXT = 200


class _Commit(NamedTuple):
    sha: str
    branch: str
    subject: str
    anchor: str
    folder: str = ""


def makes_commit(command: Command) -> bool:
    git = git_arguments(command)
    return bool(git) and git[0] in _COMMITTING and _NO_COMMIT.isdisjoint(git)


def message_of(command: Command) -> str:
    """Return a commit's message, where the command states one."""
    stated = []
    for word, following in pairwise([*git_arguments(command), ""]):
        if re.fullmatch(r"-[a-zA-Z]*m|--message", word):
            word = f"-m{following}"
        if found := re.fullmatch(r"(?:-m|--message=)@?(.+)", word, re.DOTALL):
            stated.append(found[1].strip())
    return command.heredoc.strip() or "\n".join(text for text in stated if "$(" not in text)


class Commits:
    """A commit leaves the list as soon as a command may have rewritten it."""

    def __init__(self) -> None:
        self._standing: list[_Commit] = []
        self._rewritten: list[_Commit] = []  # A later log may show what became of them.
        self._before_rebase: list[_Commit] = []
        self._branch = ""  # The one that is checked out, where that is known.

    def lines(self) -> list[tuple[str, str]]:
        return [(one_line(_text(c), _LONGEST_TEXT), c.anchor) for c in self._standing]

    def restore(self, text: str, anchor: str) -> None:
        if found := _STORED.fullmatch(text.removesuffix(_AMENDS)):
            if text.endswith(_AMENDS):
                del self._standing[-1:]
            self._standing.append(_Commit(found[1], found[2] or "", found[3], anchor))
        elif text.startswith(_NO_HASH):
            self._standing.append(_Commit("", "", text.removeprefix(_NO_HASH), anchor))

    def undone_by(self, command: Command) -> list[str]:
        """Return the anchors of the commits whose changes a revert or a hard reset takes back."""
        git, commits = git_arguments(command), self._on_branch(_folder(command))
        names = [word for word in git[1:] if not word.startswith("-")]
        if git[:1] == ["reset"] and "--hard" in git and names:
            return [commit.anchor for commit in _after(names[0], commits)]
        undone = []
        for name in names if git[:1] == ["revert"] else ():
            first, is_range, _ = name.partition("..")
            later = _after(first, commits)
            is_ours = len(later) < len(commits)
            undone += later if is_range else [commits[-len(later) - 1]] if is_ours else []
        return [commit.anchor for commit in undone]

    def enter(self, commands: list[Command], output: str, anchor: str) -> None:
        gits = [(c, git) for c in commands if c.ran is not False and (git := git_arguments(c))]
        printed = [_Commit(sha, on, said, anchor) for on, sha, said in COMMIT.findall(output)]
        log = [(sha, subject.strip()) for sha, subject in _LOGGED.findall(output)]  # Newest first.
        committing = [command for command, _ in gits if makes_commit(command)]
        logs: list[Command] = []
        for command, git in gits:
            before = list(self._standing)
            if makes_commit(command):
                self._commit(command, printed, command is committing[-1], output, anchor)
            elif git[0] == "log":
                logs.append(command)
            else:
                self._move(command, git, output)
            if logs and before != self._standing:  # The log shows what was before.
                log = []
        of_the_head = [_logs_the_head(git_arguments(command)) for command in logs]
        if log and any(of_the_head):
            if len(logs) == 1 and _is_unfiltered(logs[0], commands):
                self._drop_those_after(*log[0], _folder(logs[0]))
            self._follow_new_hashes(log, anchor)
            if all(of_the_head):
                self._read_log(log, anchor)

    def _commit(
        self, command: Command, printed: list[_Commit], is_last: bool, output: str, anchor: str
    ) -> None:
        subject, folder = message_of(command).partition("\n")[0], _folder(command)
        amends = "--amend" in command.words
        # A loop, or a cherry-pick of a range, prints several.
        made = list(printed) if is_last else printed[:1]
        if not is_last and made and subject and made[0].subject[:40] != subject[:40]:
            made = []
        del printed[: len(made)]
        if made:
            self._branch = made[-1].branch.removesuffix(" (root-commit)")
            if any(commit.sha == made[-1].sha for commit in self._standing):
                return  # A stored ledger has it already.
        elif not command.passed and _shows_no_commit(command, output):
            return
        if amends:
            replaced = self._on_branch(folder)[-1:]
            subject = subject or "".join(commit.subject for commit in replaced)
            self._remove(replaced)
        for commit in made:
            self._standing.append(commit._replace(branch=self._branch, folder=folder))
        if not made and subject and "$" not in subject:
            quiet = _Commit("", self._branch, subject, anchor, folder)
            (self._standing if command.passed else self._rewritten).append(quiet)

    def _move(self, command: Command, git: list[str], output: str) -> None:
        """Follow a command that may move a branch."""
        action, folder = git[0], _folder(command)
        names = [word for word in git[1:] if not word.startswith("-")]
        if action == "rebase" and "--abort" in git:
            self._standing, self._before_rebase = self._before_rebase or self._standing, []
        elif action in ("rebase", "filter-branch", "filter-repo") or (
            action == "pull" and ("--rebase" in git or "-r" in git or "rebased" in output)
        ):
            if {"--continue", "--skip"}.isdisjoint(git):
                self._before_rebase = list(self._standing)
            if "up to date" not in output or "rebased" in output:
                self._doubt(self._on_branch(folder, *names[1:2] if action == "rebase" else ()))
        elif command.passed is False:
            return
        elif action == "reset" and len(names) == 1 and "--" not in git:
            self._reset(names[0], folder, has_mode=len(git) > 2)
        elif action == "branch" and names and not {"-f", "--force", "-D", "-M"}.isdisjoint(git):
            named = names[-1] if "-M" in git and len(names) > 1 else names[0]
            if "-M" not in git or len(names) > 1:
                self._doubt([c for c in self._on_branch(folder, named) if c.branch])
        elif action in ("checkout", "switch") and "--" not in git:
            if names and ("-B" in git or "-C" in git):
                self._doubt([c for c in self._on_branch(folder, names[0]) if c.branch])
            is_new = not {"-b", "-B", "-c", "-C"}.isdisjoint(git)
            is_known = names and any(commit.branch == names[0] for commit in self._standing)
            self._branch = names[0] if names and command.passed and (is_new or is_known) else ""

    def _reset(self, target: str, folder: str, has_mode: bool) -> None:
        # Without a mode, it may only unstage a file.
        if has_mode or not re.search(r"\.\w*$|/$", target):
            self._doubt(_after(target, self._on_branch(folder)))

    def _drop_those_after(self, sha: str, subject: str, folder: str) -> None:
        """The user can reset the branch in another terminal. A log then begins further back."""
        own = [c for c in self._on_branch(folder) if c.branch and c.branch == self._branch]
        heads = [at for at, commit in enumerate(own) if commit.sha[:7] == sha[:7]]
        heads = heads or [at for at, commit in enumerate(own) if commit.subject == subject]
        self._doubt(own[heads[-1] + 1 :] if heads else [])

    def _follow_new_hashes(self, log: list[tuple[str, str]], anchor: str) -> None:
        """A rebase or a hook outside the session leaves a commit's subject under another hash."""
        subjects = Counter(commit.subject for commit in self._standing)
        for at, commit in enumerate(self._standing):
            shas = [sha for sha, subject in log if subject == commit.subject]
            is_unique = len(shas) == subjects[commit.subject] == 1
            if is_unique and commit.sha and shas[0][:7] != commit.sha[:7]:
                self._standing[at] = commit._replace(sha=shas[0][:12], branch="", anchor=anchor)

    def _read_log(self, log: list[tuple[str, str]], anchor: str) -> None:
        """A log shows the hash of a quiet commit, and the new one of a commit that was rebased."""
        logged: dict[str, str] = {}
        for sha, subject in log:
            logged.setdefault(subject, sha)
        for at, commit in enumerate(self._standing):
            if not commit.sha and commit.subject in logged:
                self._standing[at] = commit._replace(sha=logged[commit.subject], branch="")
        for commit in [c for c in self._rewritten if c.subject in logged]:
            self._rewritten.remove(commit)
            sha = logged[commit.subject]
            if all(sha[:7] != other.sha[:7] for other in self._standing):
                above = list(logged)[: list(logged).index(commit.subject)]
                newer = (at for at, other in enumerate(self._standing) if other.subject in above)
                found = commit._replace(sha=sha, branch="", anchor=anchor)
                self._standing.insert(next(newer, len(self._standing)), found)

    def _on_branch(self, folder: str, branch: str = "") -> list[_Commit]:
        branch = branch or self._branch
        near = [commit for commit in self._standing if are_nested(commit.folder, folder)]
        return [c for c in near if not (branch and c.branch) or c.branch == branch]

    def _doubt(self, commits: list[_Commit]) -> None:
        self._remove(commits)
        self._rewritten += commits

    def _remove(self, commits: list[_Commit]) -> None:
        gone = set(commits)
        self._standing = [commit for commit in self._standing if commit not in gone]


def _after(revision: str, commits: list[_Commit]) -> list[_Commit]:
    """Return the commits that follow a revision. That is all of them, if it is not among them."""
    if back := _STEPS_BACK.fullmatch(revision):
        steps = int(back[1]) if back[1] else len(back[2])
        return commits[-steps:] if steps else []
    shas = [commit.sha[:7] for commit in commits]
    is_listed = revision[:7] in shas and revision.isalnum()
    return commits[shas.index(revision[:7]) + 1 :] if is_listed else commits


def _shows_no_commit(command: Command, output: str) -> bool:
    """Git prints each commit that it makes, unless it is told not to."""
    is_quiet = command.targets or any(re.fullmatch(r"-a?q\w*|--quiet", w) for w in command.words)
    has_failed = command.passed is False or (command.suspect and not is_quiet)
    return has_failed or "nothing to commit" in output


def _folder(command: Command) -> str:
    if command.words[1:2] == ["-C"] and len(command.words) > 2:
        return resolved(command.folder, command.words[2])
    return command.folder


def _logs_the_head(git: list[str]) -> bool:
    revisions = [word for word in git[1:] if not word.startswith("-") and not word.isdecimal()]
    return "--all" not in git and all(word.endswith(("HEAD", "..")) for word in revisions)


def _is_unfiltered(log: Command, commands: list[Command]) -> bool:
    """Whether the first line of the log is the branch's newest commit."""
    is_plain = all(map(_PLAIN_LOG_OPTION.fullmatch, git_arguments(log)[1:]))
    return is_plain and not any(command.program in _FILTERS for command in commands)


def _text(commit: _Commit) -> str:
    if not commit.sha:
        return _NO_HASH + commit.subject
    if commit.branch:
        return f"{commit.sha} on {commit.branch}: {commit.subject}"
    return f"{commit.sha} {commit.subject}"
