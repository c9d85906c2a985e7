"""Old clients fail to write some records, which breaks the chain of parents."""

from tests.support.builder import Builder
from tests.support.cli import cjc, run

LOST = "99999999-0000-4000-8000-00000000000{}"


def compacted(home, built):
    built.compact("A summary")
    built.turns(1, "present").pointer()
    return home.install(built.data())


def prompts(session):
    found = cjc("recall", session, "--speaker", "user", "--limit", 50)
    return [hit["text"].split()[2] for hit in found["hits"] + found["in_session"]]


def warnings(session):
    said = [run("recall", session, "handle"), run("search", "handle"), run("recap", session)]
    return ["missing" in done.out + done.err for done in said]


def test_history_is_followed_over_gaps_and_the_compactions_behind_them(home):
    built = Builder().turns(1, "oldest")
    built.compact("The first summary")
    for number in range(3):
        built.turns(1, f"part{number}-")
        built.node("progress", LOST.format(number))
    session = compacted(home, built.turns(1, "last"))

    assert prompts(session) == [
        "oldest001", "part0-001", "part1-001", "part2-001", "last001", "present001",
    ]  # fmt: skip
    assert "oldest001" in cjc("recap", session)["text"]
    assert cjc("search", "oldest001")["sessions"]
    assert warnings(session) == [False] * 3


def test_recall_reads_past_a_gap_in_the_live_conversation(home):
    built = Builder().turns(1, "before")
    built.leaf = LOST.format(0)
    built.turns(1, "after").pointer()

    assert prompts(home.install(built.data())) == ["before001", "after001"]


def test_a_rewind_to_the_lost_record_stays_rewound(home):
    built = Builder().turns(1, "before")
    for label in ("dead", "after"):
        built.leaf = LOST.format(0)
        built.turns(1, label)

    assert prompts(compacted(home, built)) == ["before001", "after001", "present001"]


def test_it_is_said_where_a_lost_prompt_may_have_rewound_what_lies_before(home):
    built = Builder().turns(1, "unknown")
    built.assistant("A reply to the lost prompt", parent=LOST.format(0))
    session = compacted(home, built.turns(1, "after"))

    assert prompts(session) == ["after001", "present001"]
    assert warnings(session) == [True] * 3


def test_it_is_said_where_the_file_begins_at_a_compaction(home):
    assert warnings(compacted(home, Builder())) == [True] * 3
