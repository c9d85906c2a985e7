"""What a pick-up brings into a session, and how that holds through later operations."""

import pytest

from claude_jsonl_compressor import Environment
from claude_jsonl_compressor.operations.pickup import pick_up
from claude_jsonl_compressor.recaps.budget import Budget
from tests.search.sessions import name
from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc, run

SECRET = "ghp_" + "R7x2Kq9LmZ4vB8nT1cW6yH3sD5fG0jA2eU7i"
OUTPUT = {"command": "pickup", "args": "", "plugin": "jsonl-compressor"}
COMPRESS = ("compress", "--deterministic-summary")


def day(number):
    return Builder(name(number), start=number * 10_000)


def picked_up(home, b):
    path = home.sessions / f"{b.session}.jsonl"
    return pick_up(path, "", [], Budget(30_000), Environment.current())


def store(b, note, run=OUTPUT):
    b.user("<command-name>/pickup</command-name>")
    b.node("system", subtype="local_command", content="<local-command-stdout>", commandRun=run)
    b.user(note, isMeta=True, rowSource="local")


@pytest.fixture
def first(home):
    b = day(1).turns(30, "old")
    b.user("pin: never touch billing")
    b.exchange("Bash", {"command": "show"}, f"heron token={SECRET}")
    b.assistant(f"The token is {SECRET}.")
    b.pointer()
    return home.install(b.data())


def going_on(home, turns=30):
    b = day(2)
    store(b, picked_up(home, b).note)
    b.turns(turns, "new").pointer()
    return home.install(b.data())


@pytest.mark.parametrize("how", [("trim",), COMPRESS])
def test_it_holds_when_either_session_is_shrunk(home, first, how):
    session = going_on(home)
    (before,) = cjc("recall", session, "heron", "--speaker", "tool-result")["hits"]
    for path in (first, session):
        cjc(how[0], path, *how[1:], *REPLACE)
    assert SECRET in cjc("recall", session, "--anchor", before["anchor"])["hits"][0]["text"]
    assert cjc("recap", session)["text"].count("pin: never touch billing") == 1
    for path in (first, *home.sessions.glob("*.backup*")):
        path.unlink()
    assert cjc("recap", session)["text"].count("pin: never touch billing") == 1


def test_a_secret_is_masked_whenever_the_story_leaves_its_session(home, first):
    done = picked_up(home, day(2))
    assert SECRET not in done.note and "1 secret masked" in done.text
    text = cjc("recap", going_on(home), "--show-secrets")["text"]
    assert "The token is [masked]" in text and SECRET not in text


def test_its_share_of_the_recap_shrinks(home, first):
    def told(turns):
        recap = cjc("recap", going_on(home, turns), "--target-estimated-tokens", 12_000)
        return recap["text"].count(f"[{name(1)[:8]}/")

    assert told(5) > told(120) > 2


def test_what_is_said_there_later_stays_there(home, first):
    session = going_on(home)
    b = Builder.continuing(first)
    b.user("pin: feed the ibis")
    b.assistant("Noted")
    b.write(first)
    assert (
        not cjc("recall", session, "ibis")["hits"] and "ibis" not in cjc("recap", session)["text"]
    )


def test_no_other_text_can_pose_as_one(home, first):
    b = day(2)
    note = picked_up(home, b).note
    b.user(note)
    b.exchange("Bash", {"command": "cat note"}, note)
    b.user(note, isMeta=True, rowSource="local")
    store(b, note, OUTPUT | {"plugin": "another"})
    session = home.install(b.turns(2).data())
    assert "[picked-up session]" not in run("recall", session, "heron").out
    assert "Pinned by the user; these hold until" not in cjc("recap", session)["text"]
