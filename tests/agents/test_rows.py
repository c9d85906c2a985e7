"""Which rows stay and how, with the mod's question put straight to Python."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_jsonl_compressor.checks.output import OutputRejected
from claude_jsonl_compressor.checks.rows import check_rows
from claude_jsonl_compressor.claude.topology import load
from claude_jsonl_compressor.claude.transcript import open_transcript
from claude_jsonl_compressor.history.rounds import STUB
from claude_jsonl_compressor.history.sources import Places
from claude_jsonl_compressor.history.timeline import open_timeline
from claude_jsonl_compressor.operations.mod import answer
from claude_jsonl_compressor.rewrite.rows.steps import is_row
from tests.agents.shapes import IMAGE, varied
from tests.support.builder import Builder, filler
from tests.support.cli import tree


def asked(home, b, **changed):
    session = home.install(b.data())
    with open_transcript(session) as transcript:
        rows = [[r.uuid, r.type, ""] for r in load(transcript).records if is_row(r)]
    question = {"ask": "compact", "session": str(session), "at": 0, "rows": rows}
    question |= {"option": "recap", "trigger": "auto", "context": {"window": 200_000}}
    return answer(question | changed)


def recalled(home, b, **arguments):
    session = home.install(b.data())
    return answer({"ask": "recall", "session": str(session), "input": arguments})


def tokens_after(told):
    return int(re.search(r"to ([\d,]+) tokens", told["line"])[1].replace(",", ""))


def handles(told):
    return [row["handle"] for row in told["rows"] if "handle" in row]


def results(told):
    return {r["tool_use_id"]: r["text"] for row in told["rows"] for r in row.get("toolResults", ())}


def in_a_long_turn():
    b = Builder().turns(20)
    b.user("Go on")
    for number in range(20):
        b.exchange(output=filler(f"part{number}", 3000))
    return b


def test_a_result_that_the_model_has_yet_to_read_stays_whole_or_nearly(home):
    b = in_a_long_turn()
    read = b.exchange(output=filler("read", 8000))
    b.exchange(output=filler("unread", 8000))
    told = asked(home, b)
    assert b.leaf in handles(told) and len(results(told)[read]) < 1000

    huge = b.exchange(output=filler("huge", 60_000))
    excerpt = results(asked(home, b))[huge]
    assert 5000 < len(excerpt) < 13_000 and excerpt.startswith("huge row 0")
    anchor = "R{}:L{}".format(*STUB.search(excerpt).groups())
    assert "huge row 500 passed" in recalled(home, b, anchor=anchor)["text"]


def test_what_hung_on_an_unread_result_is_said_again(home):
    b = in_a_long_turn()
    b.exchange(output=filler("huge", 60_000))
    b.attachment("hook_additional_context", content=["the linter objects"], hookEvent="PostToolUse")
    b.queued("stop and use the other port")

    said = json.dumps(asked(home, b)["rows"])

    assert said.count("the linter objects") == said.count("stop and use the other port") == 1


def test_images_stay_where_just_pasted_or_unread(home):
    b = in_a_long_turn()
    b.exchange(output=filler("under the paste", 9000))
    under_the_paste = b.leaf
    b.queued([{"type": "text", "text": "like this"}, IMAGE])
    for _ in range(12):
        b.exchange(output=filler("later", 3000))
    b.exchange("Read", {"file_path": "/shot.png"}, [IMAGE])

    assert {under_the_paste, b.leaf} <= set(handles(asked(home, b)))


def test_a_new_prompt_stays_whole_and_an_answered_paste_is_left_to_the_recap(home):
    b = Builder().turns(40)
    prompt = b.user(filler("paste", 60_000))
    assert prompt in handles(asked(home, b))

    b.assistant("Read it")
    told = asked(home, b)
    assert prompt not in handles(told) and "paste row 0" in told["rows"][0]["text"]


def test_thinking_in_one_record_with_a_call_goes(home):
    b = in_a_long_turn()
    call = {"type": "tool_use", "id": "toolu_x", "name": "Bash", "input": {"command": "ls"}}
    b.assistant({"type": "thinking", "thinking": "PONDER", "signature": "c2ln"}, "Looking", call)
    b.result("toolu_x", "a file")

    told = asked(home, b)

    assert "PONDER" not in json.dumps(told["rows"][1:]) and results(told)["toolu_x"] == "a file"


@pytest.mark.parametrize("later_steps", [0, 12])
def test_an_image_pasted_on_a_step_that_must_be_rebuilt_is_left_to_the_client(later_steps, home):
    b = in_a_long_turn()
    call = {"type": "tool_use", "id": "toolu_x", "name": "Bash", "input": {"command": "ls"}}
    b.assistant({"type": "thinking", "thinking": "PONDER", "signature": "c2ln"}, call)
    b.result("toolu_x", "a file")
    b.queued([{"type": "text", "text": "like this"}, IMAGE])
    for _ in range(later_steps):
        b.exchange(output=filler("later", 3000))

    assert re.search(r"pasted in line \d+ is lost", asked(home, b)["declined"])


def test_it_fits_a_small_window_or_declines(home):
    def within(threshold):
        context = {"window": 200_000, "breakdown": {"autoCompactThreshold": threshold}}
        return asked(home, varied(), context=context)

    assert tokens_after(within(10_000)) <= 7000
    assert "too little" in within(2000)["declined"]


@pytest.mark.parametrize(
    ("option", "trigger", "asks"),
    [("recap", "manual", True), ("recap", "plugin", False), ("summary", "auto", True)],
)
def test_a_model_is_asked_only_where_the_user_chose_it(option, trigger, asks, home):
    told = asked(home, varied(), option=option, trigger=trigger, instructions="be brief")
    assert ("ask" in told) == asks


@pytest.mark.parametrize(("size", "fits"), [(6000, True), (60_000, False)])
def test_a_pin_is_whole_or_the_client_compacts(size, fits, home):
    b = Builder()
    b.user(pin := f"pin: {filler('rule', size)}")
    told = asked(home, b.turns(10, size=1500))
    assert pin in told["rows"][0]["text"] if fits else "pinned" in told["declined"]


def test_a_mistyped_option_is_named_and_costs_no_tokens(home):
    assert "one of: recap, summary, client" in asked(home, varied(), option="sumary")["line"]


def test_a_tool_that_only_a_boundary_names_is_asked_for_again(home):
    b = Builder().turns(2)
    b.compact("A summary")
    b.lines[-2]["compactMetadata"]["preCompactDiscoveredTools"] = ["WebFetch", "Monitor"]
    b.user("Watch it")
    b.exchange("ToolSearch", {}, [{"type": "tool_reference", "tool_name": "Monitor"}])
    loading = b.leaf

    told = asked(home, b.turns(20))

    assert loading in handles(told) and told["rows"][1]["text"].endswith("call them: WebFetch")


def test_it_writes_nothing(home):
    home.install(varied().data())
    before = tree(home.path)
    assert "rows" in asked(home, varied()) and tree(home.path) == before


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
        assert 100 < len(recalled(home, b, **arguments)["text"]) < 30_000


def _without(part):
    return lambda rows: [row for row in rows if part not in json.dumps(row)]


def _replacing(old, new):
    return lambda rows: json.loads(json.dumps(rows).replace(old, new))


@pytest.mark.parametrize(
    ("spoil", "fault"),
    [
        (lambda rows: rows[1:], "does not open with"),
        (lambda rows: [*rows, {"handle": "unknown"}], "not in the live conversation"),
        (lambda rows: rows[:-1], "lacks the newest reply"),
        (_without("long row 0"), "has no result"),
        (_without("typed meanwhile"), "person's messages"),
        (_replacing("Never touch", "Do touch"), "person's messages"),
        (_replacing("--anchor R1:L", "--anchor R1:L9"), "no stub that leads"),
    ],
)
def test_the_check_refuses_spoiled_rows(spoil, fault, home):
    rows = asked(home, varied())["rows"]
    session = home.install(varied().data())
    with (
        open_transcript(session) as transcript,
        open_timeline(source := load(transcript), Places(session, home.sessions)) as history,
    ):
        check_rows(source, history, rows)
        with pytest.raises(OutputRejected, match=fault):
            check_rows(source, history, spoil(rows))


SIZES = st.sampled_from([10, 2000, 40_000])
MOVES = st.sampled_from(["prompt", "reply", "exchange", "parallel", "write", "queued", "think"])


@given(st.lists(st.tuples(MOVES, SIZES), max_size=12))
def test_any_ending_passes_the_check_and_each_word_arrives_once(home, moves):
    b, words = Builder().turns(100), []
    for number, (move, size) in enumerate(moves):
        body, mark = filler(f"move{number}", size), f"<word {number}>"
        if move == "prompt":
            words.append((mark, b.user(mark)))
        elif move == "queued":
            b.exchange(output=body)
            result = b.leaf
            b.queued(mark)
            words.append((mark, result))
        elif move == "parallel":
            b.parallel(body, "short", body)
        elif move == "write":
            b.exchange("Write", {"file_path": "/a", "content": body})
        elif move == "think":
            b.think(body, response=f"msg_t{number}")
            b.assistant("So", response=f"msg_t{number}")
        else:
            b.assistant(body) if move == "reply" else b.exchange(output=body)

    told = asked(home, b)

    said = json.dumps(told["rows"])
    assert all(said.count(mark) + handles(told).count(row) == 1 for mark, row in words)
    assert tokens_after(told) < 22_000
