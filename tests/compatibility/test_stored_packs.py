"""A stored pack takes its summary, whatever has become of the rules that wrote it.

Each folder in format-1 has a source, its pack, the summary for that, and the compressed result.
"""

import shutil
from pathlib import Path

import pytest

from claude_jsonl_compressor.claude.transcript import tokens
from claude_jsonl_compressor.model_summary.pack import evidence
from tests.support.builder import Builder
from tests.support.cli import cjc, records, refused, run
from tests.support.loading import codes, summary_text
from tests.support.writer import write_summary

STORED = Path(__file__).with_name("format-1")
CASES = ["split", "handoff", "second-round", "compacted", "images"]
SPLIT = ("--split", "--model-pack-char-budget", 11000, "--min-recent-records", 8)
SPLIT += ("--target-ratio", 0.05)
RULE = "Never touch the billing export."


@pytest.fixture
def stored(tmp_path):
    return lambda case: shutil.copytree(STORED / case, tmp_path / case)


def change_the_rules(monkeypatch, factor=0.6):
    for rate in ("_PROSE", "_TOOL_INPUT", "_TOOL_OUTPUT"):
        monkeypatch.setattr(tokens, rate, getattr(tokens, rate) * factor)
    monkeypatch.setattr(evidence, "ACKNOWLEDGING_TOOLS", {"Bash"})


def second_pass(folder, *flags):
    passes = ("--pack", folder / "pack.md", "--model-summary", folder / "pack.summary.md")
    return "compress", folder / "source.jsonl", *passes, "--output", folder / "new.jsonl", *flags


def tail(path):
    return [r["uuid"] for r in records(path) if "message" in r and not r.get("isCompactSummary")]


@pytest.mark.parametrize("factor", [None, 0.6, 1.3])
@pytest.mark.parametrize("case", CASES)
def test_it_installs_with_the_cut_that_it_had(case, factor, stored, monkeypatch):
    folder = stored(case)
    if factor:
        change_the_rules(monkeypatch, factor)

    cjc(*second_pass(folder))

    assert tail(folder / "new.jsonl") == tail(folder / "compressed.jsonl")
    sections, _, words = summary_text(folder / "new.jsonl").partition("## The user's own words")
    assert sections == summary_text(folder / "compressed.jsonl").partition("## The user's own")[0]
    assert RULE in words and "staging tables" not in words


@pytest.mark.parametrize("case", ["second-round", "compacted"])
def test_without_the_pack_it_installs_or_the_refusal_names_the_flag(case, stored, monkeypatch):
    folder = stored(case)
    change_the_rules(monkeypatch)

    summary = ("--model-summary", folder / "pack.summary.md")
    done = run("compress", folder / "source.jsonl", *summary, "--dry-run")

    assert done.status == 1 and "--pack PACK" in done.err


@pytest.mark.parametrize("group", ["selection", "cut", "side_records", "evidence"])
def test_an_option_that_no_longer_exists_is_ignored(group, stored):
    folder = stored("handoff")
    text, opening = (folder / "pack.md").read_text(), f'"{group}":{{'
    assert text.count(opening) == 1
    (folder / "pack.md").write_text(text.replace(opening, f'{opening}"retired":true,'))

    cjc(*second_pass(folder))

    assert tail(folder / "new.jsonl") == tail(folder / "compressed.jsonl")


def test_a_split_that_was_begun_is_finished(stored, monkeypatch):
    folder = stored("split")
    last = folder / "pack.part3.summary.md"
    text = last.read_text()
    for name in (last.name, "pack.md", "pack.summary.md"):
        (folder / name).unlink()
    change_the_rules(monkeypatch)
    pack = ("pack", folder / "source.jsonl", "--output", folder / "pack.md", *SPLIT)

    assert [file["summary_path"] for file in cjc(*pack)["packs"]] == [str(last)]
    last.write_text(text)
    assert cjc(*pack)["final"]
    (folder / "pack.summary.md").write_text(write_summary((folder / "pack.md").read_text()))
    cjc(*second_pass(folder))

    assert tail(folder / "new.jsonl") == tail(folder / "compressed.jsonl")


def test_packing_a_finished_split_again_leaves_it_as_it_is(stored):
    folder = stored("split")

    assert cjc("pack", folder / "source.jsonl", "--output", folder / "pack.md", *SPLIT)["final"]
    assert (folder / "pack.md").read_bytes() == (STORED / "split" / "pack.md").read_bytes()


def test_a_merge_needs_no_files_of_its_parts(stored):
    folder = stored("split")
    for part in folder.glob("pack.part*"):
        part.unlink()

    assert cjc(*second_pass(folder))["summary"]["source"] == "model"


def test_a_pack_saved_by_an_editor_is_the_same_but_one_that_lost_a_record_is_not(stored):
    pack = (folder := stored("handoff")) / "pack.md"
    text = pack.read_text()

    pack.write_bytes("\r\n".join(line.rstrip() for line in text.split("\n")).encode("utf-8-sig"))
    assert cjc(*second_pass(folder))["ok"]
    pack.write_text(text.replace("### L2 ", "L2 "))
    assert refused(*second_pass(folder))["code"] == "pack-unreadable"


def test_todays_pack_outlives_a_change_too_and_shows_any_edit(tmp_path, monkeypatch):
    Builder().turns(40).write(tmp_path / "source.jsonl")
    kept = cjc("pack", tmp_path / "source.jsonl", "--output", tmp_path / "pack.md")["tail_records"]
    text = (tmp_path / "pack.md").read_text()
    (tmp_path / "pack.summary.md").write_text(write_summary(text))
    change_the_rules(monkeypatch)

    assert cjc(*second_pass(tmp_path))["fates"]["kept"] == kept
    (tmp_path / "pack.md").write_text(text.replace("handle step002", "push to main"))
    assert refused(*second_pass(tmp_path))["code"] == "pack-unreadable"


@pytest.mark.parametrize("source_is_gone", [False, True])
def test_words_that_format_1_lost_at_a_compaction_come_back(source_is_gone, stored):
    folder = stored("compacted")
    session = folder / "compressed.jsonl"
    Builder.continuing(session).turns(10, "again").write(session)
    if source_is_gone:
        (folder / "source.jsonl").unlink()

    report = cjc("compress", session, "--deterministic-summary", "--output", folder / "new.jsonl")

    summary = summary_text(folder / "new.jsonl")
    assert summary.count("Please handle later001 next") == 1
    assert (RULE in summary) != source_is_gone
    assert ("R1 is gone" in summary) == ("history-missing" in codes(report)) == source_is_gone
