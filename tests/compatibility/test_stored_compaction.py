"""Every command understands a session that the plugin compacted. The file is never regenerated.

format-mod-1: written by the real client, with its own prompt text elided. Our recap replaced the
first part, and then a summary the second.
"""

import re
from hashlib import sha256
from itertools import pairwise
from pathlib import Path

import pytest

from tests.agents.mod import has_sound_pairs
from tests.support.builder import encode, filler
from tests.support.cli import cjc, records, refused, run
from tests.support.client import MockApi, resume
from tests.support.terminal import Terminal

STORED = Path(__file__).with_name("format-mod-1") / "session.jsonl"
CARRIED = ("Never touch the billing export.\n绝对不要", "Deploy on Tuesdays", "office is in Lisbon")


@pytest.fixture
def session(home):
    return home.install(STORED)


def assert_whole(sent):
    assert [sent.text.count(words) for words in CARRIED] == [1, 1, 1]
    assert has_sound_pairs(sent) and "REWOUND" not in sent.text and "Going on" in sent.text


def test_it_resumes_and_is_sound(session):
    assert_whole(resume(session))
    assert not [f for f in cjc("validate", session)["findings"] if f["severity"] != "note"]
    assert cjc("inspect", session)["ok"] and "Do the first part" in run("recap", session).out


def test_its_anchors_and_stubs_recall(session):
    def recalled(anchor):
        found = cjc("recall", session, "--anchor", anchor)
        assert not found["missing_sources"]
        return found["hits"][0]["text"]

    assert "--anchor R1:L212]" in resume(session).text
    assert filler("file", 4000) in recalled("R1:L212") and recalled("R1:L1") == CARRIED[0]


@pytest.mark.parametrize(
    "command",
    [
        ("trim", "--keep-recent", 4),
        ("compress", "--deterministic-summary", "--min-recent-records", 2),
    ],
)
def test_a_rewrite_keeps_what_it_carried(command, session):
    fork = cjc(command[0], session, *command[1:], "--fork")["written"]["session_id"]

    assert_whole(resume(session.with_stem(fork)))
    assert filler("file", 4000) in cjc("recall", fork, "--anchor", "R1:L212")["hits"][0]["text"]


def test_a_newer_format_is_refused(home):
    newer = STORED.read_bytes().replace(b"compressor v1 ", b"compressor v99 ")
    assert refused("recap", home.install(newer))["code"] == "newer-format"


def test_its_compactions_are_told_from_those_of_the_client(session):
    assert [event["kind"] for event in cjc("compactions", session)["events"]] == ["in-session"] * 2
    assert cjc("stats", "--days", 0)["by_kind"] == {"in-session": 2}


def test_a_branch_of_it_loads_as_the_client_loads_it_and_keeps_its_anchors(session, home):
    # The file's text was elided after the label had recorded its hash.
    above, mark, below = session.read_bytes().rpartition(b'"subtype":"compact_boundary"')
    source = above[: above.rindex(b"\n") + 1]
    stated = b'%d, \\"sha256\\": \\"%s' % (len(source), sha256(source).hexdigest().encode())
    below = re.sub(rb'\d+, \\"sha256\\": \\"\w+', lambda _: stated, below, count=1)
    session.write_bytes(above + mark + below)
    with MockApi() as api, Terminal(home, api, resume=session.stem) as terminal:
        terminal.submit("/branch")
        terminal.wait_for("Branched")
        terminal.send("In the branch")
    (branch,) = set(home.sessions.glob("*.jsonl")) - {session}
    # A client that was open during the compactions copies the history before them too.
    earlier = [r for r in records(session) if r.get("type") in ("user", "assistant", "system")]
    copied = [record for record in records(branch) if "uuid" in record]
    whole = earlier[: [r["uuid"] for r in earlier].index(copied[0]["uuid"])] + copied
    for before, record in pairwise(whole):
        record |= {"parentUuid": before["uuid"], "sessionId": branch.stem}

    for data in (branch.read_bytes(), b"".join(encode(record) + b"\n" for record in whole)):
        branch.write_bytes(data)
        sent = resume(branch)
        assert_whole(sent)
        assert cjc("validate", branch)["ok"]
        assert (
            filler("file", 4000) in cjc("recall", branch, "--anchor", "R1:L212")["hits"][0]["text"]
        )


def test_a_recap_in_the_clients_summary_is_read_by_its_label(home):
    """format-commands-1 holds one with a label of format 2."""
    stored = (STORED.parent.with_name("format-commands-1") / "session.jsonl").read_bytes()
    session = home.install(stored)

    assert [event["kind"] for event in cjc("compactions", session)["events"]] == ["in-session"]
    assert "<!-- cjc v2 recap " in resume(session).text
    newer = home.install(stored.replace(b"<!-- cjc v2 ", b"<!-- cjc v9 "))
    assert refused("recap", newer)["code"] == "newer-format"
