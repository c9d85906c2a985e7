"""Recall, search and the recap reach the transcripts of subagents that a live call started."""

import json
import re

import pytest

from tests.search.sessions import index_holds
from tests.support.builder import SESSION, Builder
from tests.support.cli import REPLACE, cjc, refused, run

OUTER, INNER, BEHIND, REWOUND = (f"a{digit * 16}" for digit in "1234")


def store(home, agent, call, steps):
    path = home.sessions / SESSION / "subagents" / f"agent-{agent}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".meta.json").write_text(json.dumps({"toolUseId": call}))
    for line in steps.lines:
        line |= {"isSidechain": True, "agentId": agent}
    return steps.write(path)


def working(number, output):
    steps = Builder(start=number * 1000)
    steps.user("pin: survey the shards")
    steps.exchange("Bash", {"command": "make survey"}, output)
    return steps


def delegate(b, agent, about, report):
    arguments = {"description": about, "prompt": "survey"}
    return b.exchange("Agent", arguments, report, toolUseResult={"agentId": agent})


@pytest.fixture
def session(home):
    b = Builder().turns(10)
    b.user("Delegate it")
    outer = working(1, "heron 7041")
    store(home, INNER, delegate(outer, INNER, "deeper", "Went deeper."), working(2, "ibis 7042"))
    outer.assistant("Surveyed.")
    outer.user("Now count the storks")
    outer.exchange("Bash", {"command": "make count"}, "stork 7045")
    store(home, OUTER, delegate(b, OUTER, "survey", "The survey found 3 shards."), outer)
    launch = f"Async agent launched successfully.\nagentId: {BEHIND}"
    store(home, BEHIND, delegate(b, BEHIND, "behind", launch), working(3, "egret 7043"))
    b.assistant("Waiting")
    notice = f"<task-id>{BEHIND}</task-id><summary>behind</summary><result>Saw 4 nests.</result>"
    b.user(f"<task-notification>{notice}</task-notification>", origin={"kind": "task-notification"})
    before = b.assistant("All in")
    b.user("A wrong turn")
    store(home, REWOUND, delegate(b, REWOUND, "wrong", "Wrong."), working(4, "cormorant 7044"))
    b.exchange("SendMessage", {"to": OUTER, "message": "Now count the storks"})
    b.leaf = before
    b.turns(10, "later").pointer()
    return home.install(b.data())


def shrunk(session, how, home):
    if how:
        cjc(*how[:1], session, *how[1:])
    forks = set(home.sessions.glob("*.jsonl")) - {session}
    return forks.pop() if forks else session


@pytest.mark.parametrize(
    "how",
    [(), ("trim", *REPLACE), ("trim", "--fork"), ("compress", "--deterministic-summary", "--fork")],
)
def test_live_ones_are_reached_and_rewound_ones_are_not(session, how, home):
    session = shrunk(session, how, home)
    for word, about in {"heron": "survey", "ibis": "deeper", "egret": "behind"}.items():
        (hit,) = cjc("recall", session, word)["hits"]
        assert hit["transcript"] == f"subagent: {about}"
        assert cjc("recall", session, "--anchor", hit["anchor"])["hits"][0]["text"] == hit["text"]
        (found,) = cjc("search", word)["sessions"]
        assert [each["anchor"] for each in found["hits"]] == [hit["anchor"]]
    for word in ("cormorant", "stork"):
        assert not cjc("recall", session, word)["hits"] and not cjc("search", word)["sessions"]
    anchor = f"{REWOUND[:10]}/R1:L3"
    assert refused("recall", session, "--anchor", anchor)["code"] == "anchor-unknown"


def test_a_report_says_how_to_reach_its_steps(session):
    names = re.findall(r"recall the anchor (\w+/)", cjc("recap", session)["text"])
    assert names == [f"{OUTER[:10]}/", f"{BEHIND[:10]}/"]
    for words, name in zip(("found 3 shards", "nests"), names, strict=True):
        assert f"--anchor {name};" in run("recall", session, words).out
    assert "egret 7043" in run("recall", session, "--anchor", names[1]).out
    assert cjc("recall", session, "7041 7043", "--anchor", names[0])["total"] == 1


def test_its_file_can_be_named_and_a_brief_is_not_the_users(session, home):
    path = home.sessions / SESSION / "subagents" / f"agent-{OUTER}.jsonl"
    text = cjc("recap", path)["text"]
    assert "survey the shards" in text and "User [" not in text and "Pinned" not in text
    assert "ibis 7042" in run("recall", path, "ibis").out
    assert "egret" not in run("recall", path, "7043").out
    assert not cjc("recall", session, "survey shards", "--speaker", "user")["hits"]


@pytest.mark.parametrize("asked", [("make",), ("--tool", "Bash")])
def test_pages_show_each_match_once(session, asked):
    first = cjc("recall", session, *asked, "--limit", 2)
    pages = [
        cjc("recall", session, *asked, "--limit", 2, "--page", n + 1) for n in range(first["pages"])
    ]
    anchors = [hit["anchor"] for page in pages for hit in page["hits"] + page["in_session"]]
    assert len(set(anchors)) == len(anchors) == first["total"] + first["still_in_session"]
    assert sum("/" in anchor for anchor in anchors) == 3


def test_search_follows_a_subagents_file(session, home):
    assert not cjc("search", "pelican")["sessions"]
    path = home.sessions / SESSION / "subagents" / f"agent-{BEHIND}.jsonl"
    path.write_bytes(path.read_bytes().replace(b"egret", b"pelican"))
    assert cjc("search", "pelican")["sessions"]
    path.unlink()
    assert not cjc("search", "pelican")["sessions"] and not index_holds("pelican")


def test_of_two_equal_messages_only_the_rewound_one_is_left_out(home):
    b, steps = Builder(), working(1, "heron 7041")
    b.user("Delegate it")
    call = delegate(b, OUTER, "survey", "Done.")
    before = b.assistant("All in")
    for output in ("cormorant 7044", "ibis 7042"):
        b.leaf = before
        b.user("More")
        b.exchange("SendMessage", {"to": OUTER, "message": "continue"})
        steps.user("continue")
        steps.exchange("Bash", {"command": "make count"}, output)
    store(home, OUTER, call, steps)
    session = home.install(b.data())

    assert cjc("recall", session, "ibis")["hits"]
    assert not cjc("recall", session, "cormorant")["hits"]


def test_the_ledger_lists_what_a_subagent_changed(home):
    b, steps = Builder(), working(1, "heron 7041")
    for name in ("kept.py", "probe.py", "later.py"):
        steps.exchange("Write", {"file_path": f"/work/app/{name}", "content": "x"})
    steps.exchange("Bash", {"command": "rm /work/app/probe.py"}, "")
    b.user("Delegate it")
    store(home, OUTER, delegate(b, OUTER, "build", "Built."), steps)
    b.exchange("Bash", {"command": "rm /work/app/later.py"}, "")

    text = cjc("recap", home.install(b.data()))["text"]

    assert re.findall(r"(?m)^- /work/app/(\S+) (\[|\(removed)", text) == [
        ("kept.py", "["), ("probe.py", "(removed"), ("later.py", "(removed"),
    ]  # fmt: skip
