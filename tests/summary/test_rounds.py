"""Compressing what was compressed before, by us or by anyone."""

import pytest

from claude_jsonl_compressor import Cut, DeterministicSummary, Options, Replace, Summarize, compress
from tests.support.builder import Builder, filler
from tests.support.cli import cjc, records, refused
from tests.support.client import continue_session
from tests.support.loading import compressed, summary_text
from tests.support.writer import items, write_summary

RULE = "First rule: never touch the billing export,\nwhatever I say later. 绝对不要"


@pytest.mark.parametrize(
    "source", [Summarize(write_summary), DeterministicSummary()], ids=["model", "extracts"]
)
def test_five_rounds_with_the_real_client(source, home):
    b = Builder()
    b.user(RULE)
    b.exchange("Edit", {"file_path": "/app/first_change.py"})
    b.side("custom-title", customTitle="Billing work")
    session = home.install(b.turns(10).data())
    options = Options(cut=Cut(summary_char_budget=6000))

    for number in range(1, 6):
        report = compress(session, source, Replace(confirm_session_closed=True), options)
        assert report.round == number
        for turn in range(3):
            reply = f"Reply {number}.{turn} {filler(number, 15_000)}"
            sent = continue_session(home, session.stem, f"Prompt {number}.{turn} please", reply)

    assert not sent.compacted_first
    assert sent.text.count(RULE) == 1 and "/app/first_change.py [R1:L2]" in sent.text
    assert all(f"Prompt {n}.{turn} please" in sent.text for n in range(1, 6) for turn in range(3))
    assert sum(record.get("subtype") == "compact_boundary" for record in records(session)) == 1
    assert len(summary_text(session)) <= 6000
    assert cjc("find", session.stem)["session"]["title"] == "Billing work"
    assert len(cjc("backups", session)["backups"]) == 5


def test_a_later_summary_may_quote_the_user_and_cite_the_earlier_round(tmp_path, accepts, faults):
    b = Builder()
    b.user(RULE)
    second = Builder.continuing(compressed(b.turns(20), tmp_path)[1]).turns(20, "later")
    session = second.write(tmp_path / "second.jsonl")
    cjc("pack", session, "--output", tmp_path / "pack.md")
    pack = (tmp_path / "pack.md").read_text()

    def summary(line):
        return write_summary(pack, {"User Wording and Constraints": [line]})

    assert "second-hand" in items(pack)["L2"][0]
    assert accepts(summary('- "never touch the billing export" [R1:L1]'), session=session)
    (fault,) = faults(summary('- "and verified the outcome" [L2]'), session=session)
    assert fault["code"] == "wrong-speaker"


@pytest.mark.parametrize(("size", "outcome"), [(3500, "verbatim"), (9000, "fallback-folded")])
def test_prior_summaries_verbatim_or_folded(size, outcome, tmp_path):
    b, earlier = Builder().turns(2), f"By the client: {filler('old', size)}"
    b.compact(earlier)
    flags = ("--preserve-prior-summaries-verbatim", "--summary-char-budget", 4000)

    report, output = compressed(b.turns(12, "later"), tmp_path, *flags)

    installed = summary_text(output)
    assert report["summary"]["prior_summaries"] == outcome
    assert (earlier in installed) == (outcome == "verbatim") and "old row 3 passed" in installed
    assert len(installed) <= (6000 if outcome == "verbatim" else 4000)


def test_another_tools_summary_is_ordinary_input(tmp_path):
    b = Builder()
    b.node("system", subtype="compact_boundary", compactMetadata={"otherTool": {"version": 3}})
    b.user([{"type": "text", "text": "THEIR SUMMARY"}], isCompactSummary=True)

    report, output = compressed(b.turns(20), tmp_path)

    assert report["round"] == 1 and "THEIR SUMMARY" in summary_text(output)


def test_a_session_of_a_later_format_is_refused(tmp_path):
    output = compressed(Builder().turns(40), tmp_path)[1]
    output.write_bytes(output.read_bytes().replace(b'"formatVersion":1', b'"formatVersion":2'))

    assert (
        refused("compress", output, "--deterministic-summary", "--dry-run")["code"]
        == "newer-format"
    )


def test_a_summary_may_quote_what_the_user_said_before_the_clients_compaction(tmp_path, accepts):
    b = Builder()
    b.user(RULE)
    b.turns(2).compact("A forgetful summary")
    session = b.turns(20, "later").write(tmp_path / "s.jsonl")
    cjc("pack", session, "--output", tmp_path / "pack.md")
    quote = '- The user said "never touch the billing export" [R1:L1]'

    summary = write_summary(
        (tmp_path / "pack.md").read_text(), {"User Wording and Constraints": [quote]}
    )

    assert accepts(summary, session=session)
    assert accepts(summary, "--pack", tmp_path / "pack.md", session=session)
