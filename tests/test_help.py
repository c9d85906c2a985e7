"""The help reads well at 80 columns, for someone who has read nothing."""

import re

import pytest

from tests.support.cli import flags_by_command, run

HIDDEN = {"--mod"}  # Only the plugin passes it.
FLAGS = flags_by_command()


@pytest.fixture(autouse=True)
def narrow(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")


@pytest.mark.parametrize("command", sorted(FLAGS))
def test_every_flag_is_shown_whole_and_in_plain_words(command):
    text = run(command, "--help").out

    assert {f for f in FLAGS[command] if f.startswith("--")} - HIDDEN <= set(
        re.findall(r"--[a-z-]+", text)
    )
    assert max(map(len, text.split("\n"))) <= 80
    assert not re.search(r"<(?:bool|str|path|int|float)>|…", text)
    prose = re.sub(r"--[a-z-]+|[a-z]+(?:-[a-z]+)+", "", text)
    assert not re.search(
        r"(?i)\b(?:yielding|leaf|floor|ceiling|topology|pass [12]|candidate)\b", prose
    )


def test_everyday_flags_come_first():
    text = run("compress", "--help").out

    order = ["--summarize-with", "--fork", "--target-ratio", "--root", "--strict-pointer"]
    assert sorted(order, key=text.index) == order


def test_no_commands_summary_is_cut_off():
    text = run("--help").out

    assert (
        all(f"\n  {command} " in text for command in FLAGS)
        and "..." not in text.partition("Commands")[2]
    )
