"""Where a backup is gone, what an earlier round stored is used, and the rest is named."""

import pytest

from tests.support.builder import Builder, encode, filler
from tests.support.cli import REPLACE, cjc
from tests.support.loading import codes, summary_text, words_in

COMPRESS = ("--deterministic-summary", *REPLACE)


def three_rounds(home, *flags):
    b = Builder()
    b.user("Never push")
    b.exchange("Write", {"file_path": "/app/first.py", "content": "x"})
    b.user("pin: tabs only")
    session = home.install(b.turns(60, "a", 1500).data())
    for label in "bc":
        cjc("compress", session, *COMPRESS, *flags)
        Builder.continuing(session).turns(60, label, 1500).write(session)
    return session


@pytest.mark.parametrize("gone", [["backup"], ["backup1"], ["backup", "backup1"]])
def test_the_words_and_the_ledger_are_as_they_were(gone, home):
    session = three_rounds(home)
    whole = cjc("recap", session)
    for name in gone:
        session.with_suffix(f".jsonl.{name}").unlink()

    found = cjc("recap", session)
    report = cjc("compress", session, *COMPRESS)

    assert found["user_messages"] == whole["user_messages"] == 182
    assert "history-missing" in codes(found) & codes(report) and not codes(whole)
    words = words_in(summary_text(session))
    assert "is gone" in words and "/app/first.py [R1:L2]" in summary_text(session)
    assert words.count("Never push") == words.count("pin: tabs only") == 1
    turns = [f"handle {label}{n:03} next" for label in "ab" for n in range(1, 61)]
    assert sorted(turns, key=words.index) == turns and all(words.count(t) == 1 for t in turns)


def test_what_an_earlier_round_left_out_is_still_counted(home):
    session = three_rounds(home, "--summary-char-budget", 4000)
    assert cjc("recap", session)["user_messages_left_to_recall"] == 0
    for backup in home.sessions.glob("*.backup*"):
        backup.unlink()

    found = cjc("recap", session)

    assert found["user_messages_left_to_recall"] > 0
    assert found["user_messages"] + found["user_messages_left_to_recall"] == 182


def test_a_file_that_begins_at_a_compaction_says_so(tmp_path):
    b = Builder()
    b.compact("What the client remembered")

    text = cjc("recap", b.turns(3).write(tmp_path / "s.jsonl"))["text"]

    assert "What the client remembered" in text and "before the first compaction" in text


def test_a_pin_stays_taken_back_where_only_a_summary_has_the_unpin(home):
    b = Builder()
    b.user("Start")
    b.user(f"pin: use this schema\n{filler('column', 3000)}")
    session = home.install(b.turns(60, "a", 1500).data())
    cjc("compress", session, *COMPRESS)
    b = Builder.continuing(session)
    b.user("unpin: schema")
    b.turns(60, "b", 1500).write(session)
    cjc("compress", session, *COMPRESS)
    Builder.continuing(session).turns(60, "c", 1500).write(session)
    session.with_suffix(".jsonl.backup1").unlink()

    cjc("compress", session, *COMPRESS, "--summary-char-budget", 5000)

    assert "unpin: schema" in summary_text(session) and "Pinned" not in summary_text(session)


@pytest.mark.parametrize("moving", [(), ("--rule", "salvage-lines")])
def test_history_that_a_repair_joins_again_is_in_its_place(home, moving):
    session = home.install(Builder().turns(20).data())
    cjc("trim", session, *REPLACE)
    b = Builder.continuing(session)
    b.user("use MySQL")
    torn = b.lines.index(b.record(b.assistant("Noted")))
    b.user("no, use Postgres")
    b.assistant("Noted")
    b.lines[torn] = encode(b.lines[torn])[:90]
    b.write(session)

    cjc("repair", session, "--rule", "relink-parent", *moving, *REPLACE)

    words = words_in(cjc("recap", session)["text"])
    assert words.index("step020") < words.index("use MySQL") < words.index("no, use Postgres")
    found = cjc("recall", session, "--speaker", "user", "--limit", 50)
    hits = sorted(found["hits"] + found["in_session"], key=lambda hit: hit["rank"])
    assert [hit["text"] for hit in hits[-2:]] == ["use MySQL", "no, use Postgres"]
    assert len(hits) == 22
