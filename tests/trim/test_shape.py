"""The trimmed file's structure, the recent records, targets and destinations."""

import json
from itertools import pairwise

import pytest

from tests.support.builder import OTHER_SESSION, Builder, filler
from tests.support.cli import REPLACE, cjc, records, refused, run, tree
from tests.trim.cases import block, is_stubbed, started, trimmed


def test_the_output_is_the_live_records_in_one_line_with_no_usage_or_thinking(tmp_path):
    session = Builder().turns(2, "before")
    first = len(session.lines)
    session.turn("preserved")
    session.think("a preserved thought")
    session.assistant("preserved words")
    session.compact("The summary", [line["uuid"] for line in session.lines[first:]])
    session.user("Go on")
    session.parallel(filler("left", 3000), filler("right", 3000))
    fork = session.assistant({"type": "thinking", "thinking": "hm", "signature": "s"}, "Both ran")
    session.turn("rewound")
    session.side("queue-operation", content="rewound copy")
    session.leaf = fork
    session.turn("after")
    output, report = trimmed(session, tmp_path)

    chain = list(output.values())
    assert chain[0]["parentUuid"] is None
    assert all(child["parentUuid"] == parent["uuid"] for parent, child in pairwise(chain))
    assert not any(n for r in chain for n in r.get("message", {}).get("usage", {}).values())
    text = (tmp_path / "out.jsonl").read_text()
    assert not any(word in text for word in ("rewound", "before0", "thinking", "preservedMessages"))
    assert text.index("The summary") < text.index("preserved words") < text.index("Both ran")
    assert report["removed"]["thinking"] == 2
    assert sum(report["fates"].values()) == len(session.lines)


def test_bytes_outside_the_stub_stay_as_they_were(tmp_path):
    session = started()
    session.exchange(output=filler("big", 9000), odd="ODD")
    odd = b'{ "n": 1.50e2, "s": "\\u00e9\\ud800" }'
    (tmp_path / "in.jsonl").write_bytes(session.data().replace(b'"ODD"', odd))
    cjc("trim", tmp_path / "in.jsonl", "--output", tmp_path / "out.jsonl", "--keep-recent", 0)
    assert odd in (tmp_path / "out.jsonl").read_bytes()


@pytest.mark.parametrize(
    ("size", "flags", "spared"),
    [(400, [], 5), (20_000, [], 0), (20_000, ["--keep-recent", 8], 2)],
)
def test_recent_records_are_spared_and_only_the_default_yields(tmp_path, size, flags, spared):
    source = Builder().turns(40, size=size).write(tmp_path / "in.jsonl")
    cjc("trim", source, "--output", tmp_path / "out.jsonl", *flags)
    results = [r for r in records(tmp_path / "out.jsonl") if "sourceToolAssistantUUID" in r]
    assert [is_stubbed(r) for r in results] == [True] * (40 - spared) + [False] * spared


def test_a_second_trim_has_nothing_to_gain_and_writes_nothing(home):
    path = home.install(Builder().turns(30).data())
    cjc("trim", path, *REPLACE)
    before = tree(home.sessions)
    assert refused("trim", path, *REPLACE)["code"] == "nothing-to-gain"
    assert tree(home.sessions) == before


def test_a_target_takes_superseded_content_first_and_errors_last(tmp_path):
    session = started()

    def add(tool, text, error=False):
        session.exchange(tool, {"file_path": "/a.py"}, filler(text, 12_000), error=error)
        return session.leaf

    error, old = add("Bash", "error", error=True), add("Bash", "old")
    repeat, read = add("Bash", "same"), add("Read", "first reading")
    last = [add("Bash", "same"), add("Read", "second reading")]
    order = [repeat, read, old, *last, error]
    total = trimmed(session, tmp_path)[1]["before"]["estimated_tokens"]
    for count in range(1, 7):
        target = total - 4900 * (count - 1) - 3000
        output, report = trimmed(session, tmp_path, "--target-estimated-tokens", target)
        assert {uuid for uuid in order if is_stubbed(output[uuid])} == set(order[:count])
        assert report["after"]["estimated_tokens"] <= target


def test_a_target_out_of_reach_says_what_a_trim_can_do(tmp_path):
    session = Builder().turns(5)
    session.assistant(filler("speech", 30_000))
    source = session.write(tmp_path / "in.jsonl")
    flags = ("trim", source, "--dry-run", "--keep-recent", 0, "--target-estimated-tokens")
    failure = refused(*flags, 2000)
    assert failure["code"] == "target-not-reached"
    reachable = failure["reachable_tokens"]
    assert cjc(*flags, reachable)["after"]["estimated_tokens"] == reachable
    assert refused(*flags, 900_000)["code"] == "nothing-to-gain"


def test_a_fork_has_one_id_and_leaves_the_original(home):
    session = Builder(OTHER_SESSION).turns(6)
    session.session = Builder().session
    path = home.install(session.turns(6, "later").data())
    written = cjc("trim", path, "--fork")["written"]
    assert {r["sessionId"] for r in records(written["path"])} == {written["session_id"]}
    assert path.read_bytes() == session.data()


def test_selection_and_side_record_flags_apply(tmp_path):
    session = Builder().turns(4)
    leaf = session.leaf
    session.turn("newer")
    session.side("content-replacement", note="kept")
    keep = ("--keep-record-type", "content-replacement")
    output, report = trimmed(session, tmp_path, *keep, "--resume-leaf", leaf)
    assert list(output)[-1] == leaf
    assert report["manualOverride"]
    assert cjc("recall", tmp_path / "out.jsonl", "newer")["total"] == 0
    output, report = trimmed(session, tmp_path, *keep, "--preserve-physical-tail")
    assert len(output) == 20
    assert "physical-tail" in [finding["code"] for finding in report["findings"]]


def test_odd_shapes_pass_through(tmp_path):
    session = started()
    session.exchange("Bash", "not an object", None)
    session.exchange("Read", {"file_path": ["a"]}, [7, {"type": ["x"]}, {"type": "image"}])
    session.attachment("file", filename="a", content=7)
    session.attachment("edited_text_file", snippet=None)
    session.user([{"type": "image", "source": 3}])
    session.turns(3)
    open_call = session.call("Write", {"file_path": "a", "content": filler("w", 900)})
    output, _ = trimmed(session, tmp_path)
    assert block(output[session.leaf])["id"] == open_call


def test_the_report_gives_sizes_and_no_text(tmp_path):
    source = Builder().turns(50).write(tmp_path / "in.jsonl")
    assert "characters" in run("trim", source, "--dry-run").out
    assert "step0" not in json.dumps(cjc("trim", source, "--dry-run"))
