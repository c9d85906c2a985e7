"""Whatever becomes of the output, the exit status tells the truth about the session."""

import subprocess
import sys

import pytest

from claude_jsonl_compressor.cli import entry, rewriting
from claude_jsonl_compressor.operations import reports
from claude_jsonl_compressor.transaction.errors import NoSpace
from tests.backups.work import start
from tests.commands.running import PROGRAM, environment, spawn
from tests.support.builder import Builder
from tests.support.cli import REPLACE, run
from tests.support.marks import not_on_windows


def redirected(redirection, *arguments):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *PROGRAM, *map(str, arguments)]
    return subprocess.run(command, env=environment(), capture_output=True, text=True)


@not_on_windows("needs sh")
@pytest.mark.parametrize("closed", [">&-", "<&- >&- 2>&-"])
def test_a_closed_stream_is_no_failure(home, closed):
    session = start(home, turns=12)
    before = session.read_bytes()

    for arguments in (["inspect", session], ["trim", session, *REPLACE]):
        done = redirected(closed, *arguments)
        assert (done.returncode, done.stderr) == (0, "")
    assert session.read_bytes() != before
    assert redirected(closed, "restore", session).returncode == 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_that_cannot_be_written_exits_3_only_after_a_change(home):
    session = start(home, turns=12)
    for flags, status in ((["--dry-run"], 1), (["--fork"], 3), (REPLACE, 3)):
        done = redirected(">/dev/full", "trim", session, *flags)
        assert done.returncode == status and "No space left" in done.stderr


@pytest.mark.parametrize("failure", [MemoryError(), KeyError(), OSError(5, "x"), NoSpace("Full.")])
@pytest.mark.parametrize(
    "step", [(reports, "markdown"), (rewriting, "size"), (entry, "write")], ids=lambda s: s[1]
)
@pytest.mark.parametrize("destination", [REPLACE, ["--fork"]], ids=["replace", "fork"])
def test_no_failure_after_the_commit_exits_1(home, monkeypatch, destination, step, failure):
    def fail(*_):
        raise failure

    session = start(home, turns=8)
    monkeypatch.setattr(*step, fail)
    assert run("trim", session, *destination).status == 3


def test_a_pipe_gets_utf8_whatever_the_systems_code_page(home):
    (built := Builder().turns(1)).side("custom-title", customTitle="数据库 Привет")
    home.install(built.data())

    assert "数据库 Привет\n".encode() in spawn("list", PYTHONIOENCODING="cp1252").stdout
    assert "Привет".encode() in spawn("find", "Привет", PYTHONIOENCODING="cp1252").stderr
