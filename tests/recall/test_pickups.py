"""What a pick-up brings into a session, and how that holds through later operations."""

import pytest

from claude_jsonl_compressor import Environment
from claude_jsonl_compressor.operations.pickup import pick_up
from claude_jsonl_compressor.recaps.budget import Budget
from tests.agents.test_text import asked
from tests.search.sessions import name
from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc, records, run
from tests.support.writer import write_summary

SECRET = "ghp_" + "R7x2Kq9LmZ4vB8nT1cW6yH3sD5fG0jA2eU7i"
OUTPUT = {"command": "pickup", "args": "", "plugin": "jsonl-compressor"}
COMPRESS = ("compress", "--deterministic-summary")


def day(number):
    return Builder(name(number), start=number * 10_000)


def picked_up(home, b, cleared=None):
    path = home.sessions / f"{b.session}.jsonl"
    return pick_up(path, "", cleared or {}, Budget(30_000), Environment.current())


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


def test_a_secret_that_only_a_pin_names_stays_masked(home):
    b = day(1)
    b.user("pin: use DB_PASSWORD=vk29Lq81zzTa")
    b.assistant("I will log in with vk29Lq81zzTa then.")
    home.install(b.data())
    text = cjc("recap", going_on(home), "--show-secrets")["text"]
    assert "log in with [masked]" in text and "vk29" not in text


def test_a_rewind_just_before_the_clearing_counts(home):
    b = day(1)
    b.user("Feed the heron")
    held = [b.assistant("Fed")]
    b.user("pin: REWOUND")
    b.assistant("Noted")
    home.install(b.data())

    later = day(2)
    store(later, note := picked_up(home, later, {b.session: held}).note)
    text = cjc("recap", home.install(later.turns(2).data()))["text"]

    assert "Feed the heron" in note and "Feed the heron" in text and "REWOUND" not in note + text
    assert not picked_up(home, day(2), {b.session: []}).note


def test_a_second_pick_up_drops_a_pin_that_was_taken_back_there(home, first):
    later = day(2)
    store(later, picked_up(home, later).note)
    b = Builder.continuing(first)
    b.user("unpin: billing")
    b.assistant("Noted")
    b.write(first)
    store(later.turns(1), picked_up(home, later).note)

    text = cjc("recap", home.install(later.turns(2).data()))["text"]

    assert "Pinned by the user" not in text


def test_a_partial_summary_restates_its_pins(home, first):
    b = day(2)
    store(b, picked_up(home, b).note)
    assert "pin: never touch billing" in asked(home, b.turns(2), kind="words", rows=[])["text"]


def test_a_summary_by_a_model_keeps_its_story(home, first, tmp_path):
    session, pack = going_on(home), tmp_path / "pack.md"
    cjc("pack", session, "--output", pack)
    (summary := tmp_path / "summary.md").write_text(write_summary(pack.read_text()))

    cjc("compress", session, "--pack", pack, "--model-summary", summary, *REPLACE)

    (installed,) = (record for record in records(session) if record.get("isCompactSummary"))
    assert "The token is [masked]" in str(installed) and "never touch billing" in str(installed)


def test_a_pasted_note_is_the_users_message(home, first):
    b = day(2)
    b.user(f"Is this right?\n\n{picked_up(home, b).note}")
    assert "Is this right?" in cjc("recap", home.install(b.turns(2).data()))["text"]
