"""`compress --trim-tail`."""

import shlex
import sys

from tests.support import writer
from tests.support.builder import Builder, filler
from tests.support.cli import cjc, records, refused
from tests.support.client import resume
from tests.trim.cases import STUB, is_stubbed, whole


def compress(source, *flags):
    program = shlex.join([sys.executable, writer.__file__])
    return ("compress", source, "--summarize-command", program, *flags)


def test_a_tail_that_is_too_heavy_for_the_target_is_stubbed_just_enough(tmp_path):
    source, output = Builder().turns(40, size=8000).write(tmp_path / "in.jsonl"), tmp_path / "o"
    flags = ("--min-recent-records", 40, "--target-estimated-tokens", 16_000)
    assert refused(*compress(source, *flags, "--dry-run"))["code"] == "target-not-reached"
    report = cjc(*compress(source, *flags, "--trim-tail", "--output", output))
    assert report["after"]["estimated_tokens"] <= 16_000
    results = [r for r in records(output) if "sourceToolAssistantUUID" in r]
    assert len(results) >= 10
    assert is_stubbed(results[0])
    assert not is_stubbed(results[-1])
    sent = resume(output)
    assert len(sent.tool_results) == len(results)
    assert whole(output, STUB.findall(sent.text)[-1]) in [
        filler(f"step{n:03}", 8000) for n in range(31, 40)
    ]


def test_one_huge_last_result_can_be_stubbed(tmp_path):
    session = Builder().turns(5)
    session.exchange(output=filler("huge", 400_000))
    source = session.write(tmp_path / "in.jsonl")
    report = cjc(*compress(source, "--trim-tail", "--dry-run"))
    assert report["after"]["estimated_tokens"] < report["before"]["estimated_tokens"] * 0.3


def test_a_tail_that_fits_is_left_alone(tmp_path):
    source = Builder().turns(200).write(tmp_path / "in.jsonl")
    plain, asked = (cjc(*compress(source, "--dry-run", *f)) for f in ([], ["--trim-tail"]))
    assert asked["after"] == plain["after"]


def test_both_passes_make_the_same_cut(tmp_path):
    source = Builder().turns(60, size=8000).write(tmp_path / "in.jsonl")
    flags = ("--trim-tail", "--drop-thinking", "--target-estimated-tokens", 30_000)
    pack = cjc("pack", source, "--output", tmp_path / "pack.md", *flags)
    report = cjc(*compress(source, "--dry-run", *flags))
    assert report["fates"]["summarized"] == pack["summarized_records"]
    assert "tail-trimmed" in [finding["code"] for finding in report["findings"]]
