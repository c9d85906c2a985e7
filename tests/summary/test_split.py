"""Evidence that does not fit one pack: parts, then merges."""

import random
from pathlib import Path

import pytest

from claude_jsonl_compressor import Cut, DryRun, Evidence, Options, Output, Summarize, compress
from tests.support.builder import Builder
from tests.support.cli import cjc, refused
from tests.support.loading import summary_text
from tests.support.writer import items, write_summary

SMALL = ("--split", "--model-pack-char-budget", 14_000)


def test_by_hand(tmp_path):
    b = Builder().turns(100)
    session, final = b.write(tmp_path / "s.jsonl"), tmp_path / "pack.md"
    pack = ("pack", session, "--output", final, *SMALL)
    parts = cjc(*pack)["packs"]
    check = ("check-summary", session, "--pack", parts[1]["path"], "--model-summary")

    assert len(parts) > 2 and not final.exists()
    for part in parts[:-1]:
        Path(part["summary_path"]).write_text(write_summary(Path(part["path"]).read_text()))
    assert cjc(*check, parts[1]["summary_path"])["part"] == "part2"
    assert refused(*check, parts[0]["summary_path"])["faults"][0]["code"] == "header-mismatch"

    b.turn("the session goes on meanwhile")
    b.write(session)
    assert cjc(*pack)["packs"] == parts[-1:]
    Path(parts[-1]["summary_path"]).write_text("nonsense")
    assert parts[-1]["summary_path"] in refused(*pack)["message"]

    Path(parts[-1]["summary_path"]).write_text(write_summary(Path(parts[-1]["path"]).read_text()))
    assert cjc(*pack)["final"]
    assert list(items(final.read_text())) == [f"P{n}" for n in range(1, len(parts) + 1)]
    (tmp_path / "final.md").write_text(write_summary(final.read_text()))
    finish = ("compress", session, "--model-summary", tmp_path / "final.md", "--dry-run")
    assert cjc(*finish, "--pack", final)["summary"]["source"] == "model"
    assert refused(*finish, *SMALL, status=2)["code"] == "usage"

    Path(parts[0]["summary_path"]).unlink()
    assert refused(*finish, "--pack", final)["code"] == "parts-unfinished"

    afresh = cjc(*pack)
    assert afresh["source_sha256"] == cjc("inspect", session)["size"]["sha256"]
    assert (afresh["final"], afresh["parts_done"]) == (False, 0)


class Model:
    def __init__(self):
        self.prompts = []

    def __call__(self, prompt):
        self.prompts.append(prompt)
        return write_summary(prompt)


def prose(rng, count):
    words = ["schema", "worker", "retry", "billing", "export", "column", "deploy", "signature"]
    return " ".join(rng.choices(words, k=count))


@pytest.mark.slow
def test_a_million_tokens_of_mandatory_evidence_pass_through_a_200k_window(tmp_path):
    b, rng, model = Builder(), random.Random(1), Model()
    b.user(f"A paste longer than any pack: {prose(rng, 90_000)} END-OF-PASTE")
    for number in range(300):
        b.user(f"Question {number}: {prose(rng, 300)}")
        b.assistant(f"Answer {number}: {prose(rng, 1000)}")
    options = Options(cut=Cut(target_ratio=0.1), evidence=Evidence(split=True))

    report = compress(
        b.write(tmp_path / "s.jsonl"), Summarize(model), Output(tmp_path / "o"), options
    )

    assert report.before.estimated_tokens - report.after.estimated_tokens > 1_000_000
    assert max(map(len, model.prompts)) < 150_000 * 3
    assert max(prompt.count("· REQUIRED") for prompt in model.prompts) <= 120
    shown = [item for prompt in model.prompts[:-1] for item in items(prompt).items()]
    assert {anchor for anchor, _ in shown} == {
        f"L{n + 1}" for n in range(report.fates["summarized"])
    }
    paste = " ".join(text.strip() for anchor, (_, text) in shown if anchor == "L1")
    assert paste == b.lines[0]["message"]["content"]
    assert "[R1:L1]" in summary_text(tmp_path / "o").partition("## The user's own")[0]


def test_many_parts_merge_in_levels(tmp_path, home):
    model = Model()
    options = Options(evidence=Evidence(split=True, model_pack_char_budget=12_000))
    session = Builder().turns(900, size=300).write(tmp_path / "s.jsonl")

    compress(session, Summarize(model), DryRun(), options)

    assert sum("### P1 ·" in prompt for prompt in model.prompts) > 2
    assert max(map(len, model.prompts)) <= 12_000
    assert not (home.path / ".local").exists()


def test_a_rewind_between_the_passes_is_no_growth(tmp_path):
    b = Builder().turns(99)
    fork = b.leaf
    b.turn("M_rewound")
    session, final = b.write(tmp_path / "s.jsonl"), tmp_path / "pack.md"
    pack = ("pack", session, "--output", final, *SMALL)
    part = cjc(*pack)["packs"][0]
    Path(part["summary_path"]).write_text(write_summary(Path(part["path"]).read_text()))

    b.leaf = fork
    b.turn("instead")
    b.write(session)

    check = ("--pack", part["path"], "--model-summary", part["summary_path"])
    assert "rewound" in refused("check-summary", session, *check)["message"]
    assert cjc(*pack)["source_sha256"] == cjc("inspect", session)["size"]["sha256"]
