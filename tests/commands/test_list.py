"""A session's origin, its context after a trim, and its one title."""

import html
import re

import pytest

from claude_jsonl_compressor.claude.store.listing import session_title
from claude_jsonl_compressor.claude.topology import load
from claude_jsonl_compressor.claude.transcript.reader import open_transcript
from claude_jsonl_compressor.history.titles import title_of
from tests.backups.work import fork, grow, start, trim
from tests.support import shared
from tests.support.builder import OTHER_SESSION, ZERO, Builder, encode
from tests.support.cli import REPLACE, cjc, run


def listed(session):
    return next(each for each in cjc("list")["sessions"] if each["path"] == str(session))


def test_a_fork_names_its_original_through_later_rounds(home, tmp_path):
    original = start(home)
    trim(original), grow(original)
    first, moved = fork(original), fork(original, "--backup-dir", tmp_path)
    grow(first), trim(first), grow(first)
    second = fork(first)

    origins = [listed(each)["forked_from"] for each in (original, first, moved, second)]
    assert origins == [None, original.stem, original.stem, first.stem]
    assert re.search(rf"(?m)^{second.stem[:8]} .* {first.stem[:8]} ", run("list").out)


def test_a_branch_by_the_client_names_its_original(home):
    session = Builder()
    session.user("hello", forkedFrom={"sessionId": OTHER_SESSION, "messageUuid": ZERO})
    assert listed(home.install(session.data()))["forked_from"] == OTHER_SESSION


def test_the_context_after_a_trim_is_its_estimate_until_the_next_reply(home):
    session = start(home, turns=60)
    after = cjc("trim", session, *REPLACE)["after"]["estimated_tokens"]

    entry = listed(session)
    assert (entry["context_tokens"], entry["context_estimated"]) == (after, True)
    assert f"~{after / 1000:.0f}k" in run("list").out
    grow(session)
    assert (listed(session)["context_tokens"], listed(session)["context_estimated"]) == (
        3000,
        False,
    )


def test_the_context_of_a_trim_that_noted_none_is_counted(home):
    session = start(home, turns=60)
    after = cjc("trim", session, *REPLACE)["after"]["estimated_tokens"]
    session.write_bytes(session.read_bytes().replace(b'"estimatedTokens"', b'"other"'))
    assert listed(session)["context_tokens"] == after


def test_a_listing_counts_only_so_much_and_find_counts_the_rest(home):
    sessions = [start(home, turns=60) for _ in range(3)]
    for session in sessions:
        cjc("trim", session, *REPLACE)
        padding = encode({"type": "api-request-blob", "message": "x" * 1_500_000}) + b"\n"
        session.write_bytes(padding + session.read_bytes().replace(b'"estimatedTokens"', b'"o"'))

    entries = cjc("list")["sessions"]
    assert [each["context_tokens"] is not None for each in entries] == [True, True, False]
    assert cjc("find", entries[-1]["path"])["session"]["context_tokens"] > 0


def titles(session, page):
    """That of the list, and the starts of it that the page and a fork show."""
    own = listed(session)["title"]
    cjc("inspect", session, "--html", page)
    heading = html.unescape(re.search(r"<h1[^>]*>(.*?)</h1>", page.read_text("utf-8"))[1])
    forked = listed(fork(session))["title"].rpartition(" (trimmed")[0]
    return own, heading, forked


def noted(session):
    session.pointer(lastPrompt="Please handle step004 next")


def compacted(session):
    session.compact("Earlier work")
    session.turns(2, "later")


def rewound(session):
    session.pointer(lastPrompt="Please handle step004 next")
    session.pointer(ZERO, explicit=True)
    session.leaf = None
    session.turns(2, "again")


@pytest.mark.parametrize(
    ("shape", "title"),
    [
        (lambda session: None, "Please handle step001 next"),
        (noted, "Please handle step004 next"),
        (compacted, "Please handle step001 next"),
        (rewound, "Please handle again001 next"),
        (lambda session: session.side("ai-title", aiTitle="Made <up>"), "Made <up>"),
        (lambda session: session.side("summary", summary="Old title"), "Old title"),
    ],
)
def test_the_list_the_page_and_a_fork_agree_on_the_title(home, tmp_path, shape, title):
    shape(built := Builder().turns(4))
    assert titles(home.install(built.data()), tmp_path / "page.html") == (title,) * 3


def test_they_agree_on_a_title_that_is_kept_beside_the_session(home, tmp_path):
    session = start(home)
    session.with_suffix("").mkdir()
    (session.with_suffix("") / "custom-title.json").write_text('{"customTitle":"Renamed"}')
    assert titles(session, tmp_path / "page.html") == ("Renamed",) * 3


def test_a_rewound_prompt_that_the_ends_do_not_give_away_is_never_written(home, tmp_path):
    built = Builder().turns(2)
    kept = built.leaf
    built.turn("REWOUND")
    built.pointer(lastPrompt="Please handle REWOUND next")
    built.leaf = kept
    built.turns(2, "again").pointer()

    _, *written = titles(home.install(built.data()), tmp_path / "page.html")
    assert written == ["Please handle step001 next"] * 2


@pytest.mark.parametrize("path", shared.ALL)
def test_real_sessions_have_one_title(path):
    with open_transcript(path) as transcript:
        assert title_of(path, load(transcript)) == (session_title(path) or "")


@pytest.mark.parametrize("shrink", [["trim"], ["compress", "--deterministic-summary"]])
def test_shrinking_keeps_the_title_and_marks_the_size_as_an_estimate(shrink, home):
    b = Builder().turns(40)
    b.user("<command-name>/exit</command-name>")
    b.pointer(lastPrompt="Please handle step040 next")
    session = home.install(b.data())

    cjc(*shrink, session, "--replace-original", "--confirm-session-closed")

    (entry,) = cjc("list")["sessions"]
    assert (entry["title"], entry["context_estimated"]) == ("Please handle step040 next", True)
