"""The text of a compaction, with the mod's question put straight to Python."""

import pytest

from claude_jsonl_compressor.claude.topology import load
from claude_jsonl_compressor.claude.transcript.reader import open_transcript
from claude_jsonl_compressor.claude.transcript.record import Flag
from claude_jsonl_compressor.operations.mod import answer
from tests.agents.shapes import RULE, varied
from tests.support.builder import SESSION, Builder, encode, filler
from tests.support.cli import cjc, tree

FILLER = ["unwritten", "assistant", "No response requested."]


def asked(home, b, more_rows=(), **changed):
    session = home.install(b.data())
    with open_transcript(session) as transcript:
        live = load(transcript).records
    rows = [[r.uuid, r.type, ""] for r in live if r.is_message and not r.flags & Flag.META]
    question = {"ask": "compact", "session": str(session), "at": 0, "rows": [*rows, *more_rows]}
    question |= {"kind": "recap", "option": "recap", "trigger": "auto"}
    return answer(question | {"context": {"window": 200_000}} | changed)


def recalled(home, b, **arguments):
    session = home.install(b.data())
    return answer({"ask": "recall", "session": str(session), "input": arguments})


def test_the_label_is_short_and_last(home):
    text = asked(home, varied())["text"]

    label = text.rpartition("\n")[2]
    assert label.startswith("<!-- cjc v2 recap ") and len(label) < 120 and text.count("<!--") == 1


def test_it_shrinks_for_a_small_window(home):
    def within(threshold):
        context = {"window": 200_000, "breakdown": {"autoCompactThreshold": threshold}}
        return len(asked(home, Builder().turns(150), context=context)["text"])

    assert within(10_000) < 10_000 < within(150_000)


def test_what_the_client_keeps_is_not_told_twice(home):
    b = Builder().turns(20)
    last_reply, prompt = b.leaf, b.user("The newest request")

    told = asked(home, b)
    none_kept = asked(home, b, kept=[])

    assert told["kept"] == [last_reply, prompt] and "The newest request" not in told["text"]
    assert "The newest request" in none_kept["text"] and "Finished step020" in none_kept["text"]


def test_a_turn_that_was_resumed_in_its_middle(home):
    b = Builder().turns(20)
    b.user("Go on")
    b.exchange(output="THE-NEWEST-RESULT")

    told = asked(home, b, [FILLER], kept=[FILLER[0]], trigger="manual")

    assert "THE-NEWEST-RESULT" in told["text"]


@pytest.mark.parametrize(("size", "fits"), [(6000, True), (600_000, False)])
def test_a_pin_is_whole_or_the_client_writes_the_summary(size, fits, home):
    b = Builder()
    b.user(pin := f"pin: {filler('rule', size)}")
    b.turns(10, size=1500 if fits else 100)

    told, joined = asked(home, b), asked(home, b, kind="joined")

    assert pin in told["text"] if fits else "pinned" in told["declined"]
    assert (pin if fits else "recall each of them: R1:L1.") in joined["text"]


def test_a_long_pin_stands_whole_beside_the_clients_summary(home):
    b = Builder()
    b.user(pin := f"pin: {filler('rule', 20_000)}")
    assert pin in asked(home, b.turns(10), kind="words")["text"]


def test_the_words_beside_the_clients_summary_are_bounded_and_recall(home):
    b = varied().turns(400, "many", size=10)
    line = b.line_of(b.user(paste := filler("🚀", 40_000)))
    b.assistant("Read it")

    words = asked(home, b, kind="words", keepTokens=8000)["text"]

    assert len(asked(home, b, kind="words", context=None)["text"]) > 2 * len(words)
    assert len(words) < 10_000 and RULE in words and "many400" in words and "REWOUND" not in words
    assert f"recall R1:L{line} " in words
    assert cjc("recall", b.session, "--anchor", f"R1:L{line}")["hits"][0]["text"] in paste


def test_start_up_output_stands_once_unless_its_hook_fired_again(home):
    b = Builder()
    hook = {"hookName": "SessionStart:startup", "hookEvent": "SessionStart"}
    b.attachment("hook_success", content="On call: the platform team", command="rota", **hook)
    b.attachment("hook_success", content="Open alerts at this time: 3", command="alerts", **hook)

    again = [["hook_success", "SessionStart:compact hook success: Open alerts at this time: 5"]]
    text = asked(home, b.turns(20), restated=again)["text"]

    assert text.count("On call: the platform team") == 1 and "Open alerts" not in text


@pytest.mark.parametrize("trigger", ["auto", "precompute", "manual"])
def test_what_a_precompact_hook_asked_stands_unless_the_client_repeats_it(trigger, home):
    text = asked(home, varied(), trigger=trigger, hookOutput="Keep the ticket numbers")["text"]
    assert ("> Keep the ticket numbers" in text) == (trigger != "manual")


def test_a_command_works_before_the_new_file_has_a_message(home):
    session = home.install(encode({"type": "mode", "mode": "normal", "sessionId": SESSION}) + b"\n")
    question = {"ask": "pin", "session": str(session), "pins": [["a", "pin: use tabs"]]}
    question |= {"args": "", "model": "claude-opus-5-6", "context": {"window": 200_000}}
    assert (
        "1 pin:" in answer(question)["text"]
        and "1 pin:" in answer(question | {"held": ["a"]})["text"]
    )


def test_a_mistyped_option_is_named(home):
    assert "one of: recap, summary, client" in asked(home, varied(), option="sumary")["line"]


def test_it_writes_nothing(home):
    home.install(varied().data())
    before = tree(home.path)
    assert "text" in asked(home, varied()) and tree(home.path) == before


@pytest.mark.parametrize(
    ("arguments", "says"),
    [({}, "Give a query"), ({"anchor": "nonsense"}, "anchor"), ({"query": 7}, "query must be")],
)
def test_recall_explains_a_bad_call(arguments, says, home):
    why = recalled(home, varied(), **arguments)["declined"]
    assert says in why and "--" not in why


def test_recall_is_bounded(home):
    b = varied()
    b.exchange(output=filler("vast", 2_000_000))
    for arguments in ({"anchor": f"L{len(b.lines)}"}, {"query": "vast row passed"}):
        assert 0 < len(recalled(home, b, **arguments)["text"]) < 30_000
