"""What a query finds, in which order, and how much of it is shown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from claude_jsonl_compressor import recall
from claude_jsonl_compressor.operations.recall import recall_text
from claude_jsonl_compressor.retrieval import ranking
from claude_jsonl_compressor.retrieval.query import Query
from tests.support.builder import Builder, filler
from tests.support.cli import cjc, run

SYNTAX = ['"', 'a"b', "AND", "NOT x", "x OR", "NEAR(a b)", "text:", "*", "^a", "(", "{a b}:", "-x"]


def compacted(home, session):
    session.compact("So far")
    return home.install(session.turns(1, "later").data())


def texts(path, query, **options):
    return [hit.text for hit in recall(path, query, **options).hits]


def test_a_record_with_every_word_does_not_hide_a_better_one(home):
    session = Builder().turns(6)
    scattered = "why did we reject option b".replace(" ", f" {filler('x', 1500)} ")
    session.exchange("Task", {"prompt": scattered})
    session.assistant("Option B is rejected: it needs a second database.")
    found = recall(compacted(home, session), "why did we reject option B?")
    assert [hit.speaker for hit in found.hits] == ["assistant", "tool-call"]
    assert found.hits[0].text == "Option B is rejected: it needs a second database."


def test_words_that_stand_together_come_before_the_same_words_apart(home):
    session = Builder().turns(6)
    for text in ("option A was slow", "option C was slow", "a slow option was C", "an option"):
        session.user(text)
    path = compacted(home, session)
    assert texts(path, "option C")[0] == "option C was slow"
    assert texts(path, "what about option A")[0] == "option A was slow"


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("retries", "it was retried twice"),
        ("copy", "three copies"),
        ("hoping", "I hope so"),
        ("parse_header", "def _parse_header_line():"),
        ("UserName", "call getUserNameById now"),
        ("src/db/pool.py", "see /work/src/db/pool.py:12"),
        (r"C:\tmp\out", r"wrote C:\tmp\out\a.txt"),
        ("igratio", "the migration"),
        ("a1b2c3", "commit 00a1b2c3d4"),
        ("c++", "built as C++17"),
        ("=>", "x => y"),
        ("库", "数据库迁移失败"),
        ("为什么数据库迁移失败了？", "昨天的数据库迁移因为锁而失败"),
        ("テストはなぜ失敗した", "結合テストが失敗しました"),
        ("데이터베이스를", "데이터베이스가 느립니다"),
        ("修复parser的问题", "the parser is mended"),
        ("ข้อมูล", "ฐานข้อมูลช้า"),
        ("ПРИВЕТ", "привет, мир"),
        ("cafe\u0301", "le café"),
        ("what's the limit's value?", "the limit is 9"),
        ("to be", "to be or not"),
    ],
)
def test_forms_identifiers_parts_and_scripts(home, query, text):
    session = Builder().turns(2)
    session.exchange(output=f"{filler('ß', 4000)}\n{text}\n{filler('z', 4000)}")
    assert text in texts(compacted(home, session), query)[0]


def test_a_whole_word_comes_before_part_of_one_and_a_shared_start_is_no_match(home):
    session = Builder().turns(2)
    for text in ("the port", "the report", "a musing", "you must"):
        session.user(text)
    path = compacted(home, session)
    assert texts(path, "port") == ["the port", "the report"]
    assert texts(path, "musing") == ["a musing"]


@pytest.mark.parametrize("offset", range(640, 720, 13))
def test_a_word_is_found_across_a_cut_in_text_without_spaces(home, offset):
    session = Builder()
    session.exchange(output="x" * offset + "straddlingword" + "y" * 2000)
    assert "straddlingword" in texts(compacted(home, session), "straddlingword")[0]


@pytest.mark.parametrize("query", SYNTAX)
def test_a_query_is_never_syntax(home, query):
    session = Builder()
    session.user(f"it holds {query} itself")
    path = compacted(home, session)
    assert cjc("recall", path, "--query", query)["hits"][0]["anchor"] == "R1:L1"


@given(st.text(st.characters(categories=["L", "M", "N", "P", "S", "Z", "C"]), max_size=30))
def test_any_text_is_a_query(home, text):
    session = Builder()
    session.user("the needle")
    assert texts(compacted(home, session), f"needle {text}")[0] == "the needle"


def test_two_words_far_apart_in_one_record_are_both_shown(home):
    session = Builder().turns(3)
    session.exchange(output=f"alpha is 1\n{filler('x', 9000)}\nomega is 2\n{filler('y', 3000)}")
    [text] = texts(compacted(home, session), "alpha omega")
    assert "alpha is 1" in text
    assert "omega is 2" in text
    assert len(text) < 1400


def test_a_reply_is_shown_with_what_came_of_it(home):
    session = Builder().turns(3)
    session.assistant("Shall the queue use Redis or Postgres?")
    session.user("<system-reminder>noise</system-reminder>\nThe second one.")
    session.assistant("Now I run the linter:")
    session.exchange("Bash", {"command": "ruff check"}, "SIM115 Use a context manager")
    path = compacted(home, session)
    assert [other.text for other in recall(path, "queue").hits[0].paired] == ["The second one."]
    assert "SIM115" in run("recall", path, "what did the linter say").out


def test_repeats_of_one_text_make_way_for_another(home):
    session = Builder().turns(6)
    code = ["def pool_size():", "    return the size of the pool as it was configured"]
    session.assistant(f"The pool size is 8. {filler('x', 200)}")
    session.exchange("Write", {"content": "\n".join(code)})
    for _ in range(5):
        session.exchange("Read", {}, "\n".join(f"{n}\t{line}" for n, line in enumerate(code)))
    assert any("size is 8" in text for text in texts(compacted(home, session), "pool size")[:2])


def test_weak_matches_in_the_session_wait_for_a_later_page(home):
    session = Builder()
    for number in range(12):
        session.user(f"quokka port {number}")
    session.compact("quokka port")
    for number in range(6):
        session.user(f"a port {number}")
    path = home.install(session.data())
    pages = [recall(path, "quokka port", page=n) for n in (1, 2, 3)]
    assert [(len(p.hits), len(p.in_session)) for p in pages] == [(10, 1), (2, 5), (0, 1)]
    assert (pages[0].pages, pages[2].in_session[0].speaker) == (3, "summary")


def test_past_what_is_ranked_in_full_no_match_is_lost(home, monkeypatch):
    monkeypatch.setattr(ranking, "_MOST_RANKED", 5)
    session = Builder()
    session.user("passed the rarity")
    found = recall(compacted(home, session.turns(30)), "passed rarity", limit=50)
    assert (found.total, found.hits[0].anchor) == (31, "R1:L1")


@pytest.mark.parametrize("limit", [10, 50])
def test_the_text_is_bounded_whatever_matches(home, limit):
    session = Builder()
    for part in ("old", "new"):
        for _ in range(60):
            session.assistant("word\n" * 900)
            session.exchange("Write", {"content": "word\n" * 900}, "word\n" * 900)
        if part == "old":
            session.compact("So far")
    path = home.install(session.data())
    for asked in ({"query": "word"}, {"tool": "Write"}, {"query": "word", "anchor": "L1"}):
        text = recall_text(recall(path, limit=limit, **asked), as_tool=True)
        assert len(text) < (22_000 if limit == 10 else 30_000)
        assert "--" not in text


def test_one_query_leaves_nothing_behind_for_the_next():
    def scores(words, texts):
        found = ranking.rank(Query.of(words), ranking.TextList((text, 1.0) for text in texts))
        return [(match.at, match.score) for match in found.best()]

    texts = ["the retry limit", "we retried twice", "no limit at all"]
    first = scores("retry limits", texts)
    scores("limit", [filler("limit", 5000)] * 20)
    assert len(first) == 3 and scores("retry limits", texts) == first
