import csv
import json
import stat

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.analytics.shapes import LONG_SUMMARY, boundary, chat, legacy
from tests.support import shared
from tests.support.builder import OTHER_SESSION, SESSION, Builder
from tests.support.cli import cjc, conforming, records, refused, run


def figures(path, *flags):
    events = cjc("compactions", path, *flags)["events"]
    return [(e["kind"], e["tokens_before"], e["tokens_after"]) for e in events if e["counted"]]


def test_a_session_with_no_compaction(session, saved):
    chat(session, 10_000, 20_000, 19_000)
    found = cjc("compactions", saved())
    assert (found["compaction_count"], found["events"], found["total_lines"]) == (0, [], 6)


def test_boundary_summary_and_fall_are_one_event(session, saved):
    chat(session, 100_000, 159_000)
    legacy(session, LONG_SUMMARY)
    session.compact("What happened so far")
    chat(session, 40_000)
    [event] = cjc("compactions", saved())["events"]
    expected = {
        "kind": "native",
        "trigger": "auto",
        "line_number": 6,
        "last_reply_line": 4,
        "timestamp": session.lines[5]["timestamp"],
        "timestamp_inferred": False,
        "turn_index": 2,
        "tokens_before": 160_000,
        "tokens_after": 40_000,
        "tokens_after_basis": "usage",
        "delta": 120_000,
        "retention_pct": 25.0,
        "messages_since_previous": 4,
        "compaction_summary": LONG_SUMMARY,
    }
    assert {key: event[key] for key in expected} == expected
    texts = [entry["text"] for entry in event["preceding_lines"]]
    assert texts == ["topic question", "topic answer"] * 2


def test_compactions_in_quick_succession(session, saved):
    chat(session, 150_000)
    boundary(session, preTokens=151_000, postTokens=60_000)
    boundary(session, preTokens=61_000)
    chat(session, 30_000)
    boundary(session)
    assert figures(saved()) == [
        ("native", 151_000, 60_000),
        ("native", 61_000, 30_000),
        ("native", 30_000, None),
    ]
    since = [e["messages_since_previous"] for e in cjc("compactions", saved())["events"]]
    assert since == [2, 0, 2]


def test_a_micro_compaction_explains_its_fall(session, saved):
    chat(session, 150_000)
    metadata = {"trigger": "auto", "preTokens": 150_500, "tokensSaved": 90_000}
    session.node("system", subtype="microcompact_boundary", microcompactMetadata=metadata)
    assert figures(saved()) == [("micro", 150_500, 60_500)]
    chat(session, 62_000)
    assert figures(saved()) == [("micro", 150_500, 62_000)]


def test_a_fall_is_inferred_below_the_threshold(session, saved):
    chat(session, 100_000, 50_000, 24_000)
    assert figures(saved()) == [("inferred", 50_000, 24_000)]
    assert len(figures(saved(), "--threshold", "0.6")) == 2


def test_a_compact_summary_without_a_boundary_is_one_event(session, saved):
    chat(session, 100_000)
    session.user("What happened so far", isCompactSummary=True)
    chat(session, 20_000)
    assert figures(saved()) == [("inferred", 100_000, 20_000)]


def test_records_with_no_uuid_and_top_level_usage(session, saved):
    for tokens in (90_000, 20_000):
        session.add({"type": "user", "message": {"content": "hello"}})
        session.add({"type": "assistant", "usage": {"cache_read_input_tokens": tokens}})
    assert figures(saved()) == [("inferred", 90_000, 20_000)]


def fragments(session):
    session.think("hm", response="msg_x", context=101_000)
    session.assistant("so", response="msg_x", context=5)
    chat(session, 102_000)


def subagent(session):
    leaf = session.leaf
    session.user("explore", isSidechain=True)
    session.assistant("found", context=4000, isSidechain=True)
    session.node("system", None, subtype="compact_boundary", isSidechain=True)
    session.leaf = leaf
    chat(session, 101_000)


def synthetic(session):
    session.assistant("No response requested.", context=0)
    session.assistant("API Error", context=12, isApiErrorMessage=True)
    chat(session, 101_000)


def rewind(session):
    session.leaf = session.lines[1]["uuid"]
    chat(session, 21_000)


def rewind_to_the_start(session):
    session.leaf = None
    chat(session, 9000)


def another_session(session):
    session.session = OTHER_SESSION
    chat(session, 9000)


def replayed_history(session):
    session.lines += list(session.lines)
    chat(session, 101_000)


@pytest.mark.parametrize(
    "cause",
    [
        fragments,
        subagent,
        synthetic,
        rewind,
        rewind_to_the_start,
        another_session,
        replayed_history,
    ],
)
def test_no_false_event(session, saved, cause):
    cause(chat(session, 20_000, 100_000))
    assert cjc("compactions", saved())["events"] == []


def test_a_fall_is_seen_through_parallel_calls_and_a_synthetic_reply(session, saved):
    chat(session, 2000)
    session.parallel("a", "b")
    session.assistant("API Error", context=0, isApiErrorMessage=True)
    chat(session, 1000)
    assert figures(saved()) == [("inferred", 3000, 1000)]


def test_a_reply_after_rewinding_past_a_boundary_is_not_its_outcome(session, saved):
    leaf = chat(session, 150_000).leaf
    boundary(session, preTokens=150_000, postTokens=9000)
    session.leaf = leaf
    chat(session, 151_000)
    assert figures(saved()) == [("native", 150_000, 9000)]


def test_several_interleaved_sessions_in_one_file(session, saved):
    other = chat(Builder(OTHER_SESSION, start=1000), 5000, 80_000, 10_000, 11_000)
    chat(session, 150_000, 159_000).compact("So far")
    chat(session, 40_000)
    session.lines = [line for pair in zip(session.lines, other.lines, strict=True) for line in pair]
    events = cjc("compactions", saved())["events"]
    assert [(e["session_id"], e["kind"], e["tokens_after"], e["turn_index"]) for e in events] == [
        (SESSION, "native", 40_000, 2),
        (OTHER_SESSION, "inferred", 10_000, 3),
    ]


@pytest.mark.parametrize(("text", "count"), [("Parser work", 0), (LONG_SUMMARY, 1)])
def test_a_summary_as_first_record_takes_the_next_time(session, saved, text, count):
    legacy(session, text, "elsewhere")
    found = chat(session, 9000) and cjc("compactions", saved())
    [event] = found["events"]
    assert found["compaction_count"] == count
    assert (event["kind"], event["leaf_uuid"]) == ("legacy-summary", "elsewhere")
    assert event["compaction_summary"] == text
    assert (event["timestamp"], event["timestamp_inferred"]) == (
        session.lines[1]["timestamp"],
        True,
    )


@pytest.mark.parametrize(
    ("before", "after", "count"), [(90_000, 20_000, 1), (90_000, 91_000, 0), (0, 0, 1)]
)
def test_a_short_summary_amid_work_is_judged_by_usage(session, saved, before, after, count):
    legacy(chat(session, before), "Parser work")
    chat(session, after)
    found = cjc("compactions", saved())
    [event] = found["events"]
    assert (event["kind"], found["compaction_count"]) == ("legacy-summary", count)
    assert event["timestamp"] == session.lines[1]["timestamp"]


def test_a_summary_is_never_dated_by_the_clock(session, saved):
    legacy(session, LONG_SUMMARY, "elsewhere")
    assert [e["timestamp"] for e in cjc("compactions", saved())["events"]] == [None]


def test_our_compression_is_offline_and_its_stale_usage_causes_nothing(session, saved, tmp_path):
    chat(session.turns(60), 150_000)
    smaller = tmp_path / "smaller.jsonl"
    report = cjc("compress", saved(), "--deterministic-summary", "--output", smaller)
    session.lines = records(smaller)
    chat(session, 30_000)
    [(kind, before, after)] = figures(saved())
    assert (kind, before) == ("offline", report["before"]["estimated_tokens"])
    assert after == pytest.approx(report["after"]["estimated_tokens"], rel=0.02)


def test_a_trim_is_no_compaction_and_lends_no_late_figure(session, saved, tmp_path):
    boundary(chat(session, 150_000), preTokens=150_000)
    session.turns(60)
    cjc("trim", saved(), "--output", tmp_path / "smaller.jsonl")
    session.lines = records(tmp_path / "smaller.jsonl")
    chat(session, 30_000)
    assert figures(saved()) == [("native", 150_000, None)]


def test_rewound_lines_before_an_event_have_no_text(session, saved):
    leaf = chat(session, 150_000, label="kept").leaf
    chat(session, 151_000, label="REWOUND")
    session.leaf = leaf
    session.compact("So far")
    chat(session, 30_000)
    [event] = cjc("compactions", saved())["events"]
    texts = [entry["text"] for entry in event["preceding_lines"]]
    assert texts == ["kept question", "kept answer", None, None]


def test_an_ambiguous_session_has_events_but_no_text(session, saved):
    chat(session, 150_000).compact("So far")
    chat(session, 30_000).pointer("no-such-record")
    [event] = cjc("compactions", saved())["events"]
    assert [entry["text"] for entry in event["preceding_lines"]] == [None, None]


def test_a_subagents_own_file(session, saved):
    chat(session, 150_000).compact("So far")
    for line in chat(session, 30_000).lines:
        line["isSidechain"] = True
    assert figures(saved()) == [("native", 160_000, 30_000)]


def test_tsv_keeps_hostile_text_in_its_cell(session, saved):
    legacy(chat(session, 90_000), '=HYPERLINK("x")\ta\nb\r\x1b[2J\u2028c')
    chat(session, 30_000)
    out = run("compactions", "--log", saved(), "--tsv").out
    head, row = csv.reader(out.splitlines(), delimiter="\t")
    assert head[:5] == [
        "BOUNDARY_LINE",
        "COMPACTION_LINE",
        "TOKENS_BEFORE",
        "TOKENS_AFTER",
        "RETENTION_PCT",
    ]
    assert row[:5] == ["2", "3", "90000", "30000", "33.3"]
    assert (len(row), row[-1]) == (len(head), '\'=HYPERLINK("x") a b c')


def test_output_is_private_and_never_the_session(session, saved, tmp_path, home):
    chat(session, 90_000, 20_000)
    target = tmp_path / "events.json"
    cjc("compactions", saved(), "--output", target)
    assert conforming(json.loads(target.read_text()), "compactions")["compaction_count"] == 1
    assert stat.S_IMODE(target.stat().st_mode) == 0o600
    assert refused("compactions", saved(), "--output", saved())["code"] == "output-is-input"
    inside = refused("compactions", saved(), "--output", home.config / "x")
    assert inside["code"] == "inside-config-folder"


@pytest.mark.parametrize("flags", [["--tsv"], ["--threshold", "1"], ["--threshold", "nan"]])
def test_wrong_usage(session, saved, flags):
    chat(session, 1000)
    assert refused("compactions", saved(), *flags, status=2)["code"] == "usage"


@pytest.mark.parametrize("content", [b"", b"plain text\n" * 2000, b'{"level": "info"}\n'], ids=len)
def test_a_file_that_is_no_session(tmp_path, content):
    (tmp_path / "x.jsonl").write_bytes(content)
    assert refused("compactions", tmp_path / "x.jsonl")["code"] == "not-a-session"


ODD = st.sampled_from([None, -1, 2**63, 1.5, True, "", "x", "0001-01-01", [], [[]], {}, {"a": []}])
LINKS = ["type", "uuid", "parentUuid", "sessionId"]
OTHERS = ["timestamp", "message", "compactMetadata", "summary", "leafUuid", "usage"]


def changes_to(members):
    return st.lists(st.tuples(st.integers(0, 8), st.sampled_from(members), ODD), max_size=6)


def odd_session(folder, changes):
    """Nine lines, of which those from the boundary at index 3 on are live."""
    session = chat(Builder(), 90_000)
    legacy(session, LONG_SUMMARY)
    session.compact("So far")
    chat(session, 30_000, 9000)
    for index, member, value in changes:
        session.lines[index][member] = value
    return session.write(folder / "odd.jsonl")


@settings(max_examples=25)
@given(changes_to(LINKS + OTHERS))
def test_members_of_any_shape_still_give_an_answer(tmp_path, changes):
    path = odd_session(tmp_path, changes)
    assert cjc("compactions", path)["total_lines"] == 9
    assert cjc("stats", "--root", tmp_path, "--days", 0)["damaged"] == []
    assert run("compactions", path).status == 0


@settings(max_examples=25)
@given(changes_to(OTHERS))
def test_inspect_answers_while_the_links_hold(tmp_path, changes):
    path = odd_session(tmp_path, changes)
    assert run("inspect", path, "--html", tmp_path / "page.html").status == 0


@pytest.mark.parametrize(
    ("member", "value", "code"),
    [
        ("type", [], "parent-missing"),
        ("uuid", 1.5, "parent-missing"),
        ("parentUuid", "x", "parent-missing"),
        ("parentUuid", {}, "parent-malformed"),
        ("sessionId", "x", "session-id-returns"),
    ],
)
def test_inspect_refuses_a_broken_link_only_where_it_is_live(tmp_path, member, value, code):
    page = ("--html", tmp_path / "page.html")
    assert refused("inspect", odd_session(tmp_path, [(5, member, value)]), *page)["code"] == code
    assert run("inspect", odd_session(tmp_path, [(0, member, value)]), *page).status == 0


@pytest.mark.parametrize("path", shared.PUBLIC)
def test_public_sessions_have_exactly_their_boundaries(path):
    lines = [json.loads(line) for line in path.read_bytes().split(b"\n") if line]
    expected = []
    for number, line in enumerate(lines, 1):
        if line.get("subtype") == "compact_boundary":
            kept = line["compactMetadata"].get("preservedMessages", {}).get("uuids", [])
            later = (
                r for r in lines[number:] if r["type"] == "assistant" and r["uuid"] not in kept
            )
            usage = next(r["message"]["usage"] for r in later if r["message"]["model"][0] != "<")
            after = sum(count for key, count in usage.items() if key.endswith("input_tokens"))
            expected.append(("native", line["compactMetadata"]["preTokens"], after))
    assert figures(path) == expected


@pytest.mark.parametrize("kind", ["progress", "user", "summary", "file-history-snapshot"])
def test_any_record_of_the_clients_makes_a_file_readable(session, saved, kind):
    for _ in range(1100):
        session.add({"type": kind})
    assert cjc("compactions", saved())["total_lines"] == 1100
