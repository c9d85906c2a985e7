"""No query and no anchor returns rewound text."""

import pytest

from tests.support import shared
from tests.support.builder import Builder, encode, filler
from tests.support.cli import REPLACE, cjc, records, refused
from tests.trim.cases import append, continuing, whole


def hits(path, word):
    return cjc("recall", path, word)["total"]


def with_a_rewind():
    session = Builder().turns(2, "early")
    fork = session.leaf
    session.turn("dead")
    session.leaf = fork
    return session


@pytest.mark.parametrize("link", ["holds", "dangles", "no prompt follows the rewind"])
def test_a_rewind_before_the_clients_own_compactions(home, link):
    session = with_a_rewind()
    if link != "no prompt follows the rewind":
        session.turn("middle")
    if link == "dangles":
        session.leaf = "no-such-record"
    session.compact("First summary")
    session.turns(2, "second").compact("Second summary")
    path = home.install(session.turns(12).data())
    for _ in ("as the client left it", "trimmed"):
        assert (hits(path, "early001"), hits(path, "second002"), hits(path, "dead")) == (4, 4, 0)
        assert whole(path, "L3") == filler("early001", 3000)
        assert refused("recall", path, "--anchor", "R1:L11")["code"] == "anchor-not-live"
        if not path.with_suffix(".jsonl.backup").exists():
            cjc("trim", path, *REPLACE)


def test_records_that_a_compaction_preserved_and_a_rewind_then_left(home):
    session = Builder().turns(2, "early")
    session.turn("stays")
    fork = session.leaf
    session.turn("dead")
    session.compact("Summary", [line["uuid"] for line in session.lines[8:]])
    session.leaf = fork
    session.turn("after")
    path = home.install(session.data())
    assert (hits(path, "early001"), hits(path, "dead")) == (4, 0)
    append_compaction = continuing(path, 1000)
    append_compaction.compact("Again")
    append(append_compaction, path)
    assert (hits(path, "early001"), hits(path, "stays"), hits(path, "dead")) == (4, 4, 0)


@pytest.mark.parametrize("then", ["nothing", "branch", "trim", "trim and lose its source"])
@pytest.mark.parametrize("first", [["trim"], ["compress", "--deterministic-summary"]], ids=str)
def test_records_kept_by_one_round_and_rewound_later(home, first, then):
    session = Builder().turns(60, "early")
    session.think("musing that stands")
    fork = session.assistant("Settled")
    session.user("Try the dead end")
    session.think("dead musing")
    session.exchange(output=filler("dead", 3000))
    line = len(session.lines)
    path = home.install(session.data())
    cjc(*first[:1], path, *first[1:], *REPLACE, *["--keep-recent", 0] * (first == ["trim"]))
    more = continuing(path, 1000)
    more.leaf = fork
    append(more.turns(9, "after"), path)
    if then == "branch":
        lines = [encode(record) for record in records(path)]
        dead = [line["uuid"].encode() for line in session.lines[-4:]]
        live = [line for line in lines if not any(b'"uuid":"' + uuid in line for uuid in dead)]
        path.write_bytes(b"\n".join(live) + b"\n")
    elif then != "nothing":
        cjc("trim", path, *REPLACE)
    if then.endswith("source"):
        path.with_suffix(".jsonl.backup1").unlink()
    assert hits(path, "dead") == 0
    assert hits(path, "early001") > 0
    assert refused("recall", path, "--anchor", f"R1:L{line}")["code"] == "anchor-not-live"


def test_a_rewind_to_the_first_prompt_leaves_nothing_of_a_trim(home):
    path = home.install(Builder().turns(12, "dead").data())
    cjc("trim", path, *REPLACE)
    more = continuing(path, 1000)
    more.leaf = None
    append(more.turns(12), path)
    assert hits(path, "dead") == 0
    cjc("trim", path, *REPLACE)
    assert (hits(path, "dead"), hits(path, "step001")) == (0, 1)


def test_sidechains_and_text_copies_are_not_searched(home):
    session = Builder().turns(12)
    leaf = session.leaf
    session.user("dead sidechain", isSidechain=True)
    session.side("queue-operation", content="dead copy")
    session.leaf = leaf
    path = home.install(session.turns(1, "last").data())
    cjc("trim", path, *REPLACE)
    assert hits(path, "dead") == 0
    for line in (49, 50):
        assert refused("recall", path, "--anchor", f"L{line}")["code"] == "anchor-not-live"


@pytest.mark.parametrize("path", shared.RECORDED)
def test_sessions_that_the_client_recorded(path):
    rewinds = "rewind" in path.stem
    for marker in shared.expected(path).markers_not_sent if rewinds else ["DEAD"]:
        assert hits(path, marker) == 0, marker
