"""A fork loses nothing when the client deletes the original, and its folder with it."""

import shutil
from pathlib import Path

import pytest

from claude_jsonl_compressor.claude.store import side_state
from claude_jsonl_compressor.operations import delivery
from tests.recall.test_subagents import INNER, OUTER, REWOUND, delegate, store, working
from tests.support.builder import SESSION, Builder
from tests.support.cli import cjc, refused, run
from tests.transaction.cases import contents

WAYS = [
    ("trim",),
    ("compress", "--deterministic-summary"),
    ("uncompact",),
    ("repair",),
]


def saved(home, name, session=SESSION):
    path = home.sessions / session / "tool-results" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"all of {name}")
    return f"<persisted-output>\nOutput too large (90KB). Full output saved to: {path}\n\nPreview"


@pytest.fixture
def session(home):
    b = Builder().turns(10)
    b.user("Delegate it")
    b.exchange("Bash", {"command": "make walrus"}, saved(home, "main.txt"))
    outer = working(1, "heron 7041")
    inner = working(2, saved(home, "inner.txt") + " ibis")
    store(home, INNER, delegate(outer, INNER, "deeper", "Went deeper."), inner)
    store(home, OUTER, delegate(b, OUTER, "survey", "Surveyed."), outer)
    b.exchange("Workflow", {"description": "sweep"}, "Started run wf_1")
    flow = store(home, "a55555", "", working(5, "avocet 7046"))
    (folder := flow.parent / "workflows" / "wf_1").mkdir(parents=True)
    flow.rename(folder / flow.name)
    before = b.assistant("All in")
    b.user("A wrong turn")
    b.exchange("Bash", {"command": "make wrong"}, saved(home, "rewound.txt"))
    store(home, REWOUND, delegate(b, REWOUND, "wrong", "Wrong."), working(4, "cormorant"))
    b.leaf = before
    b.turns(5, "then").compact("So far")
    b.turns(40, "later").assistant("Done", " ")
    b.pointer()
    return home.install(b.data())


def forked(session, how):
    before = set(session.parent.glob("*.jsonl"))
    cjc(how[0], session, *how[1:], "--fork")
    (fork,) = set(session.parent.glob("*.jsonl")) - before
    return fork


def expire(session):
    session.unlink()
    shutil.rmtree(session.with_suffix(""))


def assert_whole(fork):
    for word in ("heron", "ibis", "avocet"):
        assert cjc("recall", fork, word)["total"] == 1
    for word, name in {"main.txt": "main.txt", "ibis": "inner.txt"}.items():
        path = next(p for p in cjc("recall", fork, word)["moved_outputs"] if p.endswith(name))
        assert Path(path).read_text() == f"all of {name}"
        assert f"is now at {path}" in run("recall", fork, word).out


@pytest.mark.parametrize("how", WAYS)
def test_it_has_what_is_live_and_nothing_that_was_rewound(session, how):
    before = contents(session.with_suffix(""))
    fork = forked(session, how)
    assert contents(session.with_suffix("")) == before
    assert not cjc("recall", fork, "ibis")["moved_outputs"]
    expire(session)
    assert_whole(fork)
    names = {path.name for path in fork.with_suffix("").rglob("*")}
    assert not {"rewound.txt", f"agent-{REWOUND}.jsonl"} & names


def test_it_has_a_parents_output_and_none_that_a_tool_only_listed(home):
    b = Builder().turns(10)
    b.user("Look around")
    b.exchange("Bash", {"command": "make"}, saved(home, "inherited.txt", "parent"))
    page, listed = (saved(home, n, "other").split(": ")[1] for n in ("page.txt", "foreign.txt"))
    b.exchange("WebFetch", {"url": "https://example.org"}, f"A page\n[Binary also saved to {page}]")
    b.exchange("Bash", {"command": "find ~/.claude"}, listed)
    b.turns(40, "later").pointer()
    fork = forked(home.install(b.data()), WAYS[0])
    assert {path.stem for path in fork.with_suffix("").rglob("*.txt")} == {"inherited", "page"}


def test_a_fork_of_a_fork_outlives_both(session):
    first = forked(session, WAYS[0])
    expire(session)
    second = forked(first, WAYS[1])
    expire(first)
    assert_whole(second)


def test_what_the_original_writes_later_is_not_the_forks(session):
    fork = forked(session, WAYS[0])
    path = session.with_suffix("") / "subagents" / f"agent-{OUTER}.jsonl"
    path.write_bytes(path.read_bytes().replace(b"heron", b"crane"))
    assert [cjc("recall", fork, word)["total"] for word in ("heron", "crane")] == [1, 0]


def test_a_copy_that_fails_is_named_and_leaves_no_half(session, monkeypatch):
    def copy(path, target):
        if OUTER in path.name:
            raise OSError("the disk is full")
        return target.write_bytes(path.read_bytes())

    monkeypatch.setattr(side_state.shutil, "copyfile", copy)
    report = cjc("trim", session, "--fork")
    assert any("the disk is full" in finding["message"] for finding in report["findings"])
    assert cjc("recall", report["written"]["path"], "heron")["total"] == 1


def test_a_fork_that_fails_leaves_no_folder(session, monkeypatch):
    def fail(*_, **__):
        raise OSError("the disk is full")

    before = set(session.parent.iterdir())
    monkeypatch.setattr(delivery, "create_fork", fail)
    refused("trim", session, "--fork")
    assert set(session.parent.iterdir()) == before
