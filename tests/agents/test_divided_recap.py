"""The newest turn is told below its prompt, so that a rewind to the prompt takes it away."""

import copy
import json
import uuid
from itertools import takewhile

import pytest

import claude_jsonl_compressor as library
from claude_jsonl_compressor.claude.topology import load
from claude_jsonl_compressor.claude.transcript import open_transcript
from claude_jsonl_compressor.rewrite.rows.steps import is_row
from tests.agents.test_rows import asked
from tests.support.builder import Builder, filler
from tests.support.cli import cjc
from tests.support.writer import summary_for_request

PIN, FINDING = "pin: drop the OKAPI tables", "I found that OKAPI is the root cause of the timeout."


def work(b, name, steps=14):
    for number in range(steps):
        b.exchange("Bash", {"command": f"make {name}{number}"}, filler(f"{name}{number}", 1200))


def in_a_turn():
    b = Builder().turns(20)
    b.user("pin: never touch the QUOKKA branch")
    b.exchange("Bash", {"command": "migrate"}, "error: the index is missing", is_error=True)
    b.assistant("It fails.")
    b.user("start the migration")
    b.exchange("Write", {"file_path": "/OKAPI.sql", "content": "create index"})
    b.queued(PIN)
    b.exchange("Bash", {"command": "migrate"}, "done")
    b.assistant(FINDING)
    work(b, "first")
    return b


def compact(home, b):
    """Stores the rows as the client does, and returns the copy of the kept prompt."""
    rows, start = asked(home, b)["rows"], len(b.lines)
    with open_transcript(home.install(b.data())) as transcript:
        live = load(transcript).records
    b.node("system", None, logicalParentUuid=b.leaf, subtype="compact_boundary", compactMetadata={})
    for row in rows:
        if "handle" in row:
            at = [record.uuid for record in live].index(row["handle"])
            for record in (live[at], *takewhile(lambda r: not is_row(r), live[at + 1 :])):
                body = copy.deepcopy(b.record(record.uuid))
                body.pop("sourceToolAssistantUUID", None)
                new = str(uuid.uuid5(uuid.NAMESPACE_OID, str(len(b.lines))))
                b.add(body | {"uuid": new, "copyOf": record.uuid, "parentUuid": b.leaf})
                b.leaf = new
        else:
            assert row["role"] == "user"
            results = [
                {"type": "tool_result", "tool_use_id": each["tool_use_id"], "content": each["text"]}
                for each in row.get("toolResults", ())
            ]
            b.user(results or [{"type": "text", "text": row["text"]}], rowSource="hook")
    return next(r for r in b.lines[start:] if "copyOf" in r and "start the migration" in str(r))


def sides(told):
    at = next(at for at, row in enumerate(told["rows"]) if "handle" in row)
    return json.dumps(told["rows"][:at]), json.dumps(told["rows"][at:])


@pytest.mark.parametrize("compactions", [1, 3])
def test_a_rewind_to_the_kept_prompt_leaves_nothing_of_its_turn(compactions, home, tmp_path):
    b = in_a_turn()
    for number in range(compactions):
        work(b, f"more{number}", 30)
        before, after = sides(asked(home, b))
        assert "OKAPI" not in before and before.count("never touch the QUOKKA") == 1
        assert after.count(PIN) == 1 and FINDING in after and "never touch the Q" not in after
        prompt = compact(home, b)
    assert library.recall(home.install(b.data()), "OKAPI").hits

    b.leaf = prompt["parentUuid"]
    session = home.install(b.turns(40, "other").data())

    library.pack(session, tmp_path / "pack.md")
    assert "OKAPI" not in (tmp_path / "pack.md").read_text("utf-8") + library.recap(session).text
    assert "okapi" not in str(library.recall(session, "drop tables timeout")).lower()


def summarized(home, b):
    prompt = asked(home, b, option="summary")["ask"]["prompt"]
    reply = summary_for_request({"messages": [{"role": "user", "content": prompt}]})
    return asked(home, b, option="summary", replies=[reply])["rows"]


@pytest.mark.parametrize("compacted_before", [False, True])
def test_no_prompt_stays_below_a_summary_that_tells_its_turn(compacted_before, home):
    b = in_a_turn()
    if compacted_before:
        compact(home, b)
        work(b, "more", 60)

    opening, *rows = summarized(home, b)

    assert "start the migration" in opening["text"].partition("## The user's own words")[2]
    kept = [b.record(row["handle"]) for row in rows if "handle" in row]
    assert kept and "start the migration" not in str(kept)


def test_a_short_turn_stays_whole_below_a_summary(home):
    b = in_a_turn()
    prompt = b.user("and now the index")
    b.assistant("Done")

    assert {"handle": prompt} in summarized(home, b)


def test_both_rows_are_read_where_the_history_is_gone(home):
    b = in_a_turn()
    start = len(b.lines)
    compact(home, b)
    del b.lines[:start]
    work(b, "more", 60)

    before, after = sides(asked(home, b))

    assert "OKAPI" not in before and "pin: never touch the QUOKKA" in before
    assert PIN in after and FINDING in after


@pytest.mark.parametrize("operation", ["trim", "compress"])
def test_a_divided_recap_can_be_shrunk_again(operation, home):
    b = in_a_turn()
    compact(home, b)
    work(b, "more", 200)
    b.assistant("Done")
    session, closed = home.install(b.data()), library.Replace(confirm_session_closed=True)

    if operation == "trim":
        library.trim(session, closed)
    else:
        library.compress(session, library.DeterministicSummary(), closed)

    assert library.validate(session).ok and PIN in session.read_text("utf-8")


def test_a_divided_recap_is_one_compaction(home):
    b = in_a_turn()
    compact(home, b)
    b.assistant("Done")

    found = json.dumps(cjc("compactions", home.install(b.data())))

    assert found.count('"kind": "in-session"') == found.count('"kind": ') == 1
