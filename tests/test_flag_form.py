"""The form with no subcommand prints JSON, and routes onto the same commands."""

import json

from tests.support.cli import EXAMPLE, EXAMPLE_SUMMARY, cjc, conforming, run


def flag_form(schema, *arguments, status=0):
    done = run(*arguments)
    assert done.status == status, done.out + done.err
    return conforming(json.loads(done.out), schema)


def test_one_set_of_flags_serves_every_step(tmp_path):
    output = tmp_path / "out.jsonl"
    common = (
        f"--input={EXAMPLE}",
        "--output",
        output,
        "--target-ratio",
        "0.30",
        "--work-dir",
        tmp_path,
    )

    assert flag_form("inspect", *common, "--analyze-resume-path") == cjc("inspect", EXAMPLE)
    flag_form("pack", *common, "--write-model-pack", tmp_path / "pack.md")
    assert list(tmp_path.iterdir()) == [tmp_path / "pack.md"]
    report = flag_form("compress", *common, "--model-summary", EXAMPLE_SUMMARY)
    assert report == cjc("compress", *common, "--model-summary", EXAMPLE_SUMMARY)
    assert flag_form("validate", "--validate-only", output) == cjc("validate", output)


def test_failures_are_json_too(tmp_path):
    missing = ("--input", tmp_path / "gone.jsonl", "--analyze-resume-path")

    assert flag_form("failure", *missing, status=1)["code"] == "session-not-found"
    for wrong in (("--no-such-flag",), ("--write-model-pack", "p"), ("--resume-leaf",)):
        assert flag_form("failure", *missing, *wrong, status=2)["code"] == "usage"


def test_a_dry_run_writes_no_pack(tmp_path):
    flags = ("--input", EXAMPLE, "--write-model-pack", tmp_path / "pack.md", "--dry-run")

    failure = flag_form("failure", *flags, status=2)

    assert failure["code"] == "usage" and "--dry-run" in failure["message"]
    assert list(tmp_path.iterdir()) == []
