"""What is ambiguous stops the run, names its remedy, and writes nothing."""

import gzip
import json

import pytest

from claude_jsonl_compressor.claude.transcript.reader import FOR_READING, open_transcript
from tests.support.builder import OTHER_SESSION, SESSION, Builder, encode
from tests.support.cli import cjc, refused, run, tree
from tests.support.loading import codes, compressed

MISSING = "0badc0de-0000-4000-8000-000000000000"


def pointer_malformed(b):
    b.pointer()
    b.pointer(17)


def pointer_empty(b):
    b.pointer("")


def pointer_null_pin(b):
    b.pointer(None, explicit=True)


def pointer_unreadable(b):
    b.pointer()
    b.add(b'{"type":"last-prompt","leafUuid":"0ba')
    b.side("mode", mode="normal")


def pointer_dangling(b):
    b.pointer()
    b.pointer(MISSING)


def pointer_on_another_branch(b):
    fork = b.leaf
    b.turn("one")
    b.pointer()
    b.leaf = fork
    b.turn("other")


def stray_notice_is_the_last_record(b):
    b.node("system", b.lines[3]["uuid"], subtype="turn_duration")


def pointer_of_an_earlier_session(b):
    b.pointer()
    b.session = OTHER_SESSION
    b.turn("later")


def loop(b):
    b.lines[4]["parentUuid"] = b.leaf


def parent_malformed(b):
    b.lines[8]["parentUuid"] = 7


def parent_member_absent(b):
    del b.lines[8]["parentUuid"]


def parent_missing(b):
    b.lines[8]["parentUuid"] = MISSING


def parent_missing_below_the_pointer(b):
    b.pointer()
    b.leaf = MISSING
    b.turn("later")


def unreadable_line(b):
    b.lines[7] = json.dumps(b.lines[7]).encode()[:-30]


def out_of_order(b):
    b.lines[3], b.lines[4] = b.lines[4], b.lines[3]


def uuid_conflict(b):
    b.lines.insert(5, {**b.lines[4], "message": {"role": "user", "content": "something else"}})


def session_returns(b):
    b.session = OTHER_SESSION
    b.turn("away")
    b.session = SESSION
    b.turn("back")


def exchange_spans_sessions(b):
    call = b.call()
    b.session = OTHER_SESSION
    b.result(call)


def orphan_result(b):
    b.result("toolu_gone")
    b.turn("later")


def unanswered_call(b):
    b.call()
    b.turn("later")


def empty_tool_id(b):
    b.result(b.call(call_id=""))


def duplicate_tool_id(b):
    for _ in range(2):
        b.result(b.call(call_id="toolu_same"))


LEAF, PHYSICAL, REPAIR = "--resume-leaf", "--preserve-physical-tail", "repair --rule"
AMBIGUOUS = [
    (pointer_malformed, "pointer-malformed", LEAF),
    (pointer_empty, "pointer-malformed", LEAF),
    (pointer_null_pin, "pointer-malformed", LEAF),
    (pointer_unreadable, "pointer-malformed", LEAF),
    (pointer_dangling, "pointer-dangling", LEAF),
    (pointer_on_another_branch, "pointer-diverged", LEAF),
    (stray_notice_is_the_last_record, "pointer-diverged", LEAF),
    (pointer_of_an_earlier_session, "pointer-session-mismatch", LEAF),
    (loop, "parent-loop", PHYSICAL),
    (parent_malformed, "parent-malformed", PHYSICAL),
    (parent_member_absent, "parent-malformed", PHYSICAL),
    (parent_missing, "parent-missing", PHYSICAL),
    (parent_missing_below_the_pointer, "parent-missing", PHYSICAL),
    (unreadable_line, "chain-unreadable", REPAIR),
    (uuid_conflict, "uuid-conflict", PHYSICAL),
    (session_returns, "session-id-returns", PHYSICAL),
    (exchange_spans_sessions, "exchange-spans-sessions", PHYSICAL),
    (orphan_result, "tool-result-orphaned", REPAIR),
    (unanswered_call, "tool-call-unanswered", REPAIR),
    (empty_tool_id, "tool-id-empty", REPAIR),
    (duplicate_tool_id, "tool-id-duplicate", REPAIR),
]


@pytest.mark.parametrize(("damage", "code", "remedy"), AMBIGUOUS)
def test_ambiguity_stops_the_run_and_the_remedy_helps(damage, code, remedy, tmp_path, home):
    b = Builder().turns(8)
    damage(b)
    source = b.write(tmp_path / "source.jsonl")
    before = tree(tmp_path), tree(home.path)
    compress = ("compress", source, "--deterministic-summary", "--output", tmp_path / "o" / "s")

    for command in (compress, ("pack", source, "--output", tmp_path / "o" / "pack.md")):
        failure = refused(*command)
        assert failure["code"] == code
        assert remedy in failure["remedy"]
        assert failure["line"]
    assert (tree(tmp_path), tree(home.path)) == before

    if remedy == LEAF:
        report = cjc(*compress, LEAF, max(failure["candidate_leaves"], key=chain_end)["uuid"])
        assert (report["mode"], report["manualOverride"]) == ("active-chain-manual-override", True)
    elif remedy == PHYSICAL:
        report = cjc(*compress, PHYSICAL)
        assert report["mode"] == "physical-tail-compatibility"
        assert "physical-tail" in codes(report)


def chain_end(leaf):
    assert leaf["timestamp"]
    return leaf["line"] <= 32, leaf["line"]


@pytest.mark.parametrize(
    "damage", [orphan_result, unanswered_call, empty_tool_id, duplicate_tool_id]
)
def test_damage_on_a_dead_branch_stops_nothing(damage, tmp_path):
    b = Builder().turns(8)
    fork = b.leaf
    b.user("to be rewound")
    damage(b)
    b.user("orphan", parent=MISSING)
    b.user("bad link", parent=5)
    b.add(b'{"parentUuid":"torn')
    b.leaf = fork
    b.turn("live")
    b.pointer()

    report, _ = compressed(b, tmp_path)

    assert report["mode"] == "active-chain"
    assert report["fates"]["unreadable"] == 1


def stale(b):
    b.pointer()
    b.turn("later")


def new_session(b):
    b.session = OTHER_SESSION
    b.turn("later")


def swapped_attachments(b):
    b.attachment("date", date="2026-03-02")
    b.attachment("date", date="2026-03-03")
    b.lines[-2:] = b.lines[:-3:-1]
    b.turn("later")


def dangling_history(b):
    b.leaf = MISSING
    b.compact("Earlier work")
    b.turns(8, "later")


def rewound_preserved(b):
    kept = [b.user("kept"), b.assistant("reply"), b.user("rewound"), b.assistant("too")]
    b.compact("Earlier work", kept)
    b.leaf = kept[1]
    b.turns(8, "later")


@pytest.mark.parametrize(
    ("shape", "note"),
    [
        (lambda b: b.side("last-prompt", lastPrompt="old client"), "no-pointer"),
        (stale, "pointer-stale"),
        (out_of_order, "parent-order"),
        (new_session, "session-id-changes"),
        (swapped_attachments, "attachment-order"),
        (dangling_history, "logical-parent-dangling"),
        (rewound_preserved, "preserved-list-rewound"),
        (lambda b: b.call(), "call-open-at-end"),
        (lambda b: (b.parallel("ok", None), b.turn("later")), "partly-answered"),
        (lambda b: b.add(b'{"type":"last-prompt","leafU'), "torn-last-line"),
        (lambda b: b.assistant("\n\n"), "blank-text-blocks"),
        (lambda b: b.lines[0].update(parentUuid=MISSING), "starts-midway"),
    ],
)
def test_the_ordinary_is_a_note(shape, note, tmp_path):
    b = Builder().turns(8)
    shape(b)

    assert note in codes(compressed(b, tmp_path)[0])


def test_strict_pointer_and_its_extension(tmp_path):
    b = Builder().turns(8)
    source = tmp_path / "s.jsonl"
    strict, extension = "--strict-pointer", "--max-post-last-prompt-extension"
    assert refused("inspect", b.write(source), strict)["code"] == "pointer-not-strict"

    first, second = b.call(response="r"), b.call(response="r")
    b.pointer()
    assert cjc("inspect", b.write(source), strict)["leaf_uuid"] == b.leaf

    b.result(first)
    assert refused("inspect", b.write(source), extension, 2)["code"] == "pointer-not-strict"

    b.result(second)
    assert cjc("inspect", b.write(source), extension, 2)["leaf_uuid"] == b.leaf
    assert refused("inspect", source, extension, 1)["code"] == "pointer-not-strict"
    assert refused("inspect", source, strict)["code"] == "pointer-not-strict"

    b.assistant("more")
    assert refused("inspect", b.write(source), extension, 9)["code"] == "pointer-not-strict"


@pytest.mark.parametrize("command", [("inspect",), ("recap",), ("trim", "--dry-run")])
@pytest.mark.parametrize("kind", ["api-request-blob", "file-history-snapshot"])
def test_a_message_glued_behind_a_long_side_record_is_noticed(command, kind, tmp_path):
    b = Builder().turns(8)
    b.side(kind, message="x" * 9000)
    b.user("the newest words")
    b.lines[-2:] = [encode(b.lines[-2])[:5000] + encode(b.lines[-1])]

    assert refused(*command, b.write(tmp_path / "s.jsonl"))["code"] == "record-buried"


@pytest.mark.parametrize("kind", ["api-request-blob", "file-history-snapshot"])
def test_a_pointer_glued_behind_a_long_side_record_is_read_as_validate_reads_it(kind, tmp_path):
    b = Builder().turns(8)
    b.side(kind, message="x" * 9000)
    b.pointer()
    b.lines[-2:] = [encode(b.lines[-2])[:5000] + encode(b.lines[-1])]

    with open_transcript(path := b.write(tmp_path / "s.jsonl")) as whole:
        expected = whole.records[-1]
    with open_transcript(path, shortcut=FOR_READING) as read:
        assert read.records[-1] == expected


def test_an_unknown_leaf_is_refused_with_the_candidates(tmp_path):
    b = Builder().turns(2)

    failure = refused("inspect", b.write(tmp_path / "s.jsonl"), "--resume-leaf", MISSING)

    assert failure["code"] == "leaf-unknown"
    assert [leaf["uuid"] for leaf in failure["candidate_leaves"]] == [b.leaf]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\n\n",
        json.dumps(Builder().turns(1).lines).encode(),
        json.dumps(Builder().turns(1).lines, indent=2).encode(),
        b'{"type":"response_item","payload":{"role":"user"}}\n' * 2000,
        b'{"type":"user","text":"another tool"}\n',
        b"2026-03-02 INFO started\n",
        gzip.compress(Builder().turns(1).data(), mtime=0),
        None,
    ],
    ids=["empty", "blank", "array", "pretty", "log", "no-uuids", "text", "gzip", "folder"],
)
def test_what_is_no_session_gets_one_line(content, tmp_path):
    path = tmp_path / "input.jsonl"
    path.mkdir() if content is None else path.write_bytes(content)

    done = run("compress", path, "--deterministic-summary", "--output", tmp_path / "o" / "s")

    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    assert ("session-not-found" if content is None else "not-a-session") in done.err
    assert not (tmp_path / "o").exists()
