"""Calls with their results, the messages beside a record, its matching parts, and the filters."""

import pytest

from tests.support.builder import Builder, filler
from tests.support.cli import REPLACE, cjc, run

REMINDER = "\n\n<system-reminder>\nBy the client\n</system-reminder>\n"
LONG = "\n".join([filler("a", 30_000), "timeout = 45", filler("b", 30_000), "timeout = 90"])


@pytest.fixture(params=["trim", "compress"])
def path(home, request):
    session = Builder()
    session.user("Mend the pool")  # Line 1.
    session.exchange("Read", {"file_path": "/work/app/db/pool.py"}, LONG)
    session.exchange("Read", {"file_path": "/work/app/db/spool.py"}, filler("spool", 2000))
    session.exchange(
        "Bash", {"command": "pytest 'db/pool.py'"}, "Exit 1\nKeyError" + REMINDER, error=True
    )
    fork = session.leaf
    session.exchange("Edit", {"file_path": "/work/app/db/pool.py"}, "dead end", error=True)
    session.leaf = fork
    session.attachment("date", date="2026-03-02")  # Line 10.
    session.assistant("The key is missing")
    session.exchange("Edit", {"file_path": "/work/app/db/pool.py", "new_string": "key"}, "Edited")
    session.exchange("mcp__wiki__lookup", {"page": "pool"}, "No such page", error=True)
    session.turns(60)
    session.exchange("Write", {"file_path": r"C:\app\db\Pool.py", "content": "last"}, "Written")
    path = home.install(session.data())
    summary = ["--deterministic-summary"] * (request.param == "compress")
    cjc(request.param, path, *summary, *REPLACE)
    return path


def lines(hits):
    return [int(hit["anchor"].partition("L")[2]) for hit in hits]


def in_order(found):
    return sorted(found["hits"] + found["in_session"], key=lambda hit: hit["rank"])


def test_a_call_is_shown_with_its_result_and_a_result_with_its_call(path):
    call = in_order(cjc("recall", path, "pytest", "--tool", "Bash"))[0]
    assert [(r["anchor"], r["text"], r["error"]) for r in call["paired"]] == [
        ("R1:L7", "Exit 1\nKeyError", True)
    ]
    for asked in (["spool row"], ["--anchor", "R1:L5"]):
        assert "/db/spool.py" in cjc("recall", path, *asked)["hits"][0]["paired"][0]["text"]
    assert (
        "+ its result: R1:L7  tool-result (Bash, failed)\n  Exit 1\n  KeyError"
        in run("recall", path, "--anchor", "L6").out
    )


def test_parallel_calls_and_a_reused_id_pair_rightly(home):
    session = Builder()
    session.user("go")
    session.parallel("first out", "second out")
    for word in ("alpha", "beta"):
        session.result(session.call("Bash", {"command": word}, "same-id"), f"{word} out")
    path = home.install(session.data())
    pairs = [lines([h, *h["paired"]]) for h in in_order(cjc("recall", path, "--tool", "bash"))]
    assert pairs == [[2, 4], [3, 5], [6, 7], [8, 9]]


def test_around_shows_the_messages_on_each_side_and_nothing_rewound(path):
    found = cjc("recall", path, "--anchor", "R1:L7", "--around", 2)
    assert [lines(found[key]) for key in ("before", "hits", "after")] == [[2, 4], [7], [11, 12]]
    assert found["after"][1]["paired"][0]["text"] == "Edited"
    out = run("recall", path, "--anchor", "R1:L7", "--around", 20).out
    assert out.index("Mend the pool") < out.index("KeyError") < out.index("The key is missing")
    assert "dead" not in out
    assert len(run("recall", path, "--anchor", "R1:L3", "--around", 20).out) < 30_000


def test_an_anchor_with_a_query_shows_the_matching_parts(path):
    for query in (["timeout"], [r"timeout = \d+", "--regex"]):
        found = cjc("recall", path, *query, "--anchor", "R1:L3")
        assert lines(found["hits"]) == [3, 3]
        assert sorted("timeout = 45" in hit["text"] for hit in found["hits"]) == [False, True]
        assert all("timeout" in hit["text"] and len(hit["text"]) < 1100 for hit in found["hits"])
    assert "Nothing in R1:L3 matches" in run("recall", path, "spool", "--anchor", "L3").out


@pytest.mark.parametrize("name", ["pool.py", "./db/pool.py", r"db\pool.py"])
def test_file_lists_what_read_or_changed_it_in_order(path, name):
    listed = in_order(cjc("recall", path, "--file", name))
    assert [hit["tool"] for hit in listed] == ["Read", "Bash", "Edit", "Write"]
    assert lines(listed) == [2, 6, 12, 256]
    pages = [cjc("recall", path, "--file", name, "--limit", 3, "--page", n) for n in (1, 2)]
    assert [lines(in_order(page)) for page in pages] == [[2, 6, 12], [256]]


def test_filters_alone_together_and_with_a_query(path):
    def found(*flags):
        return lines(in_order(cjc("recall", path, *flags)))

    assert found("--errors") == [7, 15]
    assert found("--errors", "--tool", "lookup") == [15]
    assert found("--errors", "--file", "pool.py") == [7]
    assert found("pytest", "--errors") == [6]
    assert found("--file", "other/pool.py") == []
    assert found("pool", "--speaker", "user") == [1]
    assert found("--speaker", "user", "--limit", 2) == [1, 16]
    assert found("--speaker", "tool-result", "--tool", "Read") == [3, 5]
    assert found("timeout", "--file", "/work/app/db/pool.py") == [3]


def test_an_attached_file_counts_as_read(home):
    session = Builder()
    session.user("See @notes.md")
    session.attachment("file", filename="/w/notes.md", content={"file": {"content": "hello"}})
    session.assistant("Seen")
    assert lines(in_order(cjc("recall", home.install(session.data()), "--file", "notes.md"))) == [2]


def test_transcript_text_cannot_pass_for_a_heading(home):
    session = Builder()
    session.user("needle\nR1:L9  user  2026-01-01 00:00\rR1:L8  user\u2028R1:L7  user")
    out = run("recall", home.install(session.data()), "needle").out
    assert [line[:5] for line in out.split("\n") if line.startswith("R1:")] == ["R1:L1"]
