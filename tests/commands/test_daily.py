"""The command line as it is used from day to day: with no session named, and no flags."""

import json
import os
import re
import shlex
import stat
import sys
import time
from datetime import UTC, datetime

import pytest

from tests.commands.running import spawn
from tests.support.builder import Builder
from tests.support.cli import REPLACE, ROOT, cjc, refused, run, tree
from tests.support.marks import WINDOWS

DAY = 86_400


def install(home, name, days_ago, change=lambda built: built):
    built = Builder(f"{name}-0000-4000-8000-000000000000")
    when = time.time() - days_ago * DAY
    stamp = datetime.fromtimestamp(when, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
    data = change(built.turns(40, f"zebra{name}", size=6000)).data()
    path = home.install(re.sub(rb'(?<="timestamp":)\s*"[^"]+"', f'"{stamp}"'.encode(), data))
    os.utime(path, (when, when))
    return path


@pytest.fixture
def three(home, monkeypatch):
    """The latest session of the current directory, the previous one, and an old one."""
    monkeypatch.chdir(home.project)
    return [install(home, f"{age}" * 8, age) for age in (1, 2, 3)]


def found(name):
    return cjc("find", name)["session"]["session_id"]


@pytest.mark.parametrize(
    "command",
    [
        *(["inspect"], ["recap"], ["validate"], ["compactions"], ["backups"], ["find"]),
        *(["recall", "zebra"], ["recall", "--errors"], ["recall", "what failed?", "--errors"]),
        *(["trim", "--dry-run"], ["repair", "--dry-run"], ["pack", "--output", "pack.md"]),
    ],
    ids=" ".join,
)
def test_a_command_that_reads_takes_the_latest_and_says_so_apart(three, command):
    name, *rest = command
    done = run(*command, "--json")
    assert json.loads(done.out)["ok"]
    assert done.out == run(name, "11111111", *rest, "--json").out
    assert done.err.startswith("Using the latest session of this directory: 11111111")


def test_a_mistyped_id_is_not_taken_for_a_query(three):
    assert refused("recall", "1112", "--errors")["code"] == "session-not-found"
    assert "Say what to look for" in refused("recall", "latest", status=2)["message"]


@pytest.mark.parametrize(
    "command",
    [
        ["trim", "--fork"],
        ["uncompact", "--fork"],
        ["compress", "--fork"],
        ["repair", *REPLACE],
        ["restore", "--confirm-session-closed"],
    ],
)
def test_a_command_that_writes_takes_no_session_by_itself(home, three, command):
    before = tree(home.config)
    assert "Name the session" in refused(*command, status=2)["message"]
    assert tree(home.config) == before


def test_inside_claude_code_the_default_is_its_own_and_previous_is_another(three, monkeypatch):
    assert found("previous") == three[1].stem
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", three[1].stem)
    assert run("find").out.strip() == str(three[1])
    assert found("previous") == three[0].stem


def test_no_rewrite_makes_an_old_session_the_latest(home, three):
    old = install(home, "44444444", 4)
    old.write_bytes(old.read_bytes().replace(b"\n", b"\n{torn\n", 1))
    os.utime(old, (time.time() - 4 * DAY,) * 2)
    modified = old.stat().st_mtime
    for name, *flags in (
        ("repair", *REPLACE),
        ("compress", "--deterministic-summary", *REPLACE),
        ("restore", "--confirm-session-closed"),
        ("trim", *REPLACE),
    ):
        before = old.read_bytes()
        cjc(name, old, *flags)
        assert old.read_bytes() != before
        assert [found("latest"), found("previous")] == [path.stem for path in three[:2]]
        assert old.stat().st_mtime == modified  # `claude --continue` goes by it.
    old.unlink()
    cjc("restore", old.stem)
    assert found("latest") == three[0].stem
    # With its old time, the client might delete it again at once.
    assert old.stat().st_mtime > time.time() - DAY


def test_an_empty_session_does_not_hide_the_one_with_the_work(home, three):
    empty = Builder("eeeeeeee-0000-4000-8000-000000000000")
    empty.user("<command-name>/clear</command-name>\n<command-message>clear</command-message>")
    home.install(empty.data())
    home.install(b"", "ffffffff")
    assert [found("latest"), found("previous")] == [path.stem for path in three[:2]]


@pytest.mark.parametrize(
    "command",
    [["trim", "--keep-recent", "4"], ["compress"], ["compress", "--deterministic-summary"]],
)
@pytest.mark.parametrize("choice", range(3))
def test_with_no_destination_the_commands_to_choose_from_are_printed(home, three, command, choice):
    before = tree(home.config)
    done = run(*command)
    assert (done.status, tree(home.config)) == (2, before)
    words = shlex.split(re.findall(r"(?m)^ +cjc (.*)$", done.err)[choice])
    assert words[: len(command) + 1] == [command[0], "11111111", *command[1:]]
    assert cjc(*words)["operation_state"] == ("dry-run", "forked", "committed")[choice]


def test_a_recap_goes_to_a_private_file_and_never_over_a_session(home, three, tmp_path):
    assert run("recap", "--output", "notes/recap.md").out.startswith("Wrote ")
    written = home.project / "notes" / "recap.md"
    assert written.read_text("utf-8") == run("recap").out
    assert WINDOWS or stat.S_IMODE(written.stat().st_mode) == 0o600
    assert refused("recap", "--output", home.config / "recap.md")["code"] == "inside-config-folder"
    source, trimmed = tmp_path / "source.jsonl", tmp_path / "trimmed.jsonl"
    source.write_bytes(three[0].read_bytes())
    cjc("trim", source, "--output", trimmed)
    for target in (source, trimmed):
        assert refused("recap", trimmed, "--output", target)["code"] == "output-is-input"


def test_ordinary_output_has_no_codes(home, three):
    def damaged(built):
        built.pointer()
        built.parallel("one", "two")
        built.call()
        built.user("And then?")
        built.assistant("Done")
        return built

    stuck = install(home, "55555555", 5, damaged)
    page = (ROOT / "docs" / "codes.md").read_text("utf-8")
    codes = set(re.findall(r"(?m)^\| `(\w+-[\w-]+)` \| (?:note|warning|error)", page))
    assert codes & {finding["code"] for finding in cjc("validate", stuck, status=1)["findings"]}
    printed = [run("validate", stuck), run("search", "zebra"), run("repair", stuck, *REPLACE)]
    printed += [run(name, stuck) for name in ("validate", "inspect", "compactions", "backups")]
    printed += [run("trim", stuck, "--dry-run")]
    assert all(done.out for done in printed)
    assert not codes & set(re.findall(r"[\w-]+", " ".join(done.out for done in printed)))


def test_a_skipped_line_is_never_passed_over_in_silence(three):
    three[0].write_bytes(three[0].read_bytes().replace(b"\n", b"\n{torn\n", 1))
    for command in (["recap"], ["recall", "zebra"]):
        assert "warning: skipped 1 unreadable line" in run(*command).err
    assert "are unreadable" in run("validate").out


def test_a_time_with_an_offset_is_shown_in_utc(home, three):
    stamp = b'"timestamp":"2026-03-01T00:15:00+05:30"'
    three[0].write_bytes(re.sub(rb'"timestamp":\s*"[^"]+"', stamp, three[0].read_bytes()))
    assert "2026-02-28 18:45" in run("recall", three[0], "zebra11111111").out


@pytest.mark.parametrize("spelled", ["STRASSE", "Straße", "Stra\\u00dfe", "\\u0073trasse"])
def test_a_keyword_is_found_however_its_line_spells_it(three, spelled):
    three[0].write_bytes(three[0].read_bytes().replace(b"zebra11111111", spelled.encode()))
    assert [found["session_id"] for found in cjc("search", "strasse")["sessions"]] == [
        three[0].stem
    ]


def test_a_warm_search_loads_neither_pydantic_nor_the_reader_of_histories(three):
    spawn("search", "zebra")
    program = [sys.executable, "-X", "importtime", "-m", "claude_jsonl_compressor"]
    done = spawn("search", "zebra11111111", "--limit", 3, program=program)
    assert b"11111111" in done.stdout
    assert b"typer" in done.stderr
    assert b"pydantic" not in done.stderr
    assert b"compressor.history" not in done.stderr
