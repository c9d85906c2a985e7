"""Every command that the program prints runs as printed."""

import os
import re
import shlex
import sys
from pathlib import Path, PureWindowsPath

import pytest

from claude_jsonl_compressor.transaction.shell import shell_words
from tests.backups.work import grow, start
from tests.commands.running import PROGRAM, paste, spawn
from tests.support.builder import Builder
from tests.support.cli import REPLACE, ROOT, cjc, refused, run
from tests.support.marks import not_on_windows, only_on_windows
from tests.support.writer import write_summary

SUGGESTION = re.compile(r"(?m)(?:^ +|: )(cjc [^`\n]+)$|`(cjc [^`]+)`")


@pytest.fixture
def root(home, tmp_path):
    """A projects folder that only --root finds, holding a nearly full session."""
    built = Builder().turns(12, size=6000)
    built.compact("Earlier work")
    built.turns(30, "later", size=6000).assistant("Done", context=980_000)
    (root := tmp_path / "Tom's (old) work" / "p").mkdir(parents=True)
    built.write(root / f"{built.session}.jsonl")
    return root.parent


def follow(*arguments, depth=3):
    """Runs a command, each that it suggests, and so on. Returns the names of those suggested."""
    done, names = run(*arguments), set()
    for found in SUGGESTION.finditer(done.out + done.err):
        words = shlex.split(found[1] or found[2])[1:]
        names.add(words[0])
        if depth > 1:
            names |= follow(*words, depth=depth - 1)
    assert done.status == 0 or depth == 3, (arguments, done)
    return names


@pytest.mark.parametrize(
    ("arguments", "suggested"),
    [
        (["list"], {"inspect"}),
        (["inspect", "5e55"], {"trim"}),
        (["inspect", "nothing"], {"list", "backups"}),
        (["validate", "5e55"], {"inspect"}),
        (["compactions", "5e55"], {"inspect"}),
        (["stats", "--days", "0"], {"inspect"}),
        (["recall", "5e55", "step001"], {"recall"}),
        (["trim", "5e55", *REPLACE], {"restore"}),
        (["compress", "5e55", "--deterministic-summary", *REPLACE], {"restore"}),
    ],
    ids=lambda value: "-".join(sorted(value) if isinstance(value, set) else value),
)
def test_suggestions_carry_the_root(root, arguments, suggested):
    assert follow(*arguments, "--root", root) >= suggested


def test_the_suggestions_of_backups_clean_and_repair(root):
    (session,) = root.glob("p/*.jsonl")
    deleted = session.with_stem("gone")
    deleted.write_bytes(session.read_bytes())
    for path in (session, session, deleted):
        cjc("find", path, "--backup")
    deleted.unlink()
    (damaged := Builder().turns(2)).result("toolu_gone")
    damaged.turns(1, "later").write(session)

    assert "repair" in follow("validate", "5e55", "--root", root)
    assert "restore" in follow("backups", "5e55", "--root", root)
    assert follow("backups", "--all", f"--root={root}") >= {"restore", "clean"}
    assert deleted.exists()


def test_the_options_of_a_check_reach_the_compress_that_it_suggests(root, tmp_path):
    options = (
        "--root",
        root,
        "--min-recent-records",
        10,
        "--focus",
        "it's $HOME",
        "--drop-thinking",
    )
    cjc("pack", "5e55", "--output", tmp_path / "pack.md", *options)
    summary = tmp_path / "summary.md"
    summary.write_text(write_summary((tmp_path / "pack.md").read_text("utf-8")), "utf-8")

    assert "compress" in follow("check-summary", "5e55", "--model-summary", summary, *options)


def test_the_way_back_after_late_lines_carries_the_root(root, monkeypatch):
    (session,) = root.glob("p/*.jsonl")
    rename = os.replace

    def late(source, target):
        monkeypatch.setattr(os, "replace", rename)
        grow(session, "late")
        rename(source, target)

    monkeypatch.setattr(os, "replace", late)
    failure = refused("trim", session, *REPLACE, "--root", root, status=4)

    assert failure["message"].endswith(failure["restore_command"])
    assert run(*shlex.split(failure["restore_command"])[1:]).status == 0
    assert b"late001" in session.read_bytes()


@pytest.mark.parametrize(
    "program", [PROGRAM, [sys.executable, ROOT / "bin" / "cjc"]], ids=["module", "launcher"]
)
def test_the_undo_runs_in_a_shell_from_another_folder(root, tmp_path, program, monkeypatch):
    (session,) = root.glob("p/*.jsonl")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    before, flags = session.read_bytes(), ("--root", root.name, "--backup-dir", "my backups")

    printed = spawn("trim", "5e55", *REPLACE, *flags, program=program, cwd=tmp_path).stdout.decode()
    assert session.read_bytes() != before
    paste(re.search("(?m)^Undo: (.*)", printed)[1], cwd=root)

    assert session.read_bytes() == before
    assert len(list((tmp_path / "my backups").iterdir())) == 2


@not_on_windows("names there are always Unicode")
@pytest.mark.skipif(sys.platform == "darwin", reason="names there are always Unicode")
def test_every_command_works_in_a_config_folder_that_is_not_utf8(home, tmp_path, monkeypatch):
    name = start(home, turns=12).stem
    config = home.config.rename(home.path / os.fsdecode(b"caf\xe9"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(config))
    (session,) = config.glob("projects/*/*.jsonl")
    before = session.read_bytes()
    for command, *flags in (
        ["trim", "--fork"],
        ["compress", "--deterministic-summary", "--min-recent-records", "4", "--fork"],
        ["trim", "--output", tmp_path / "out.jsonl"],
        ["pack", "--min-recent-records", "4", "--output", tmp_path / "pack.md"],
        ["inspect", "--html", tmp_path / "page.html"],
        ["compactions"],
        ["find"],
    ):
        cjc(command, name, *flags)
    undo = re.search("(?m)^Undo: cjc (.*)", run("trim", name, *REPLACE).out)[1]

    assert "step001 row 7" in run("recall", name, "step001 row 7").out
    assert not cjc("validate", name)["warnings"]
    assert cjc("stats", "--days", 0)["sessions"] == len(cjc("list")["sessions"]) == 3
    assert len(cjc("backups", "--all")["backups"]) == 3 and not cjc("clean")["removable"]
    paste(f"{shlex.join(PROGRAM)} {undo}")
    assert session.read_bytes() == before


@not_on_windows("cmd has no printf")
@pytest.mark.parametrize("word", ["", "a b", "it's", "$(x) `y` *", "a\nb", "\x1b[2J\r", "\u202e数"])
def test_a_word_reaches_the_program_as_it_is(word):
    line = shell_words("printf", "%s", word)
    assert paste(line) == word and "\x1b" not in line


def test_on_windows_no_backslash_is_left_unquoted_and_no_line_starts_with_a_quote(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    paths = (r"C:\Program Files\python.exe", r"C:\Users\Zoë\a.jsonl", r"D:\a&b\c", r"C:\$x")

    line = shell_words(*map(PureWindowsPath, paths), r"out\pack.md")

    assert line == (
        'C:/"Program Files/python.exe" C:/Users/Zoë/a.jsonl "D:/a&b/c" \'C:/$x\' "out\\pack.md"'
    )


def test_inside_claude_code_a_fork_is_resumed_with_the_slash_command(home, monkeypatch):
    session = home.install(Builder().turns(30).data())
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", session.stem)
    printed = run("trim", session, "--fork").out
    (fork,) = set(home.sessions.glob("*.jsonl")) - {session}
    assert printed.endswith(f"Next: /resume {fork.stem}\n")


@only_on_windows
def test_cmd_starts_a_program_whose_path_has_a_space(tmp_path):
    (program := tmp_path / "Program Files" / "say.cmd").parent.mkdir()
    program.write_text("@echo %~1")
    assert paste(shell_words(program, Path("C:/a b/c"))).strip() == "C:/a b/c"


def test_a_remedy_names_its_session_and_runs(home):
    b = Builder().turns(3)
    b.result("toolu_gone")
    session = home.install(b.turns(3).data())

    for done in (run("validate", session), run("recap", session)):
        (command,) = re.findall(r"Run `.*? (repair .*?)`", done.out + done.err)
        assert "mends" in run(*shlex.split(command)).out
