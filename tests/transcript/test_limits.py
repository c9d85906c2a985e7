import json
import subprocess
import sys

import pytest

from claude_jsonl_compressor.claude.transcript.parsing import parse_line
from claude_jsonl_compressor.claude.transcript.record import Flag
from claude_jsonl_compressor.claude.transcript.tokens import utf8_size
from tests.support.builder import Builder
from tests.support.cli import ROOT, cjc, refused

COMPRESS = ("--deterministic-summary", "--dry-run")
PAST_THE_ABRIDGED_SIZE = 33 << 20


def nested(tmp_path, depth):
    b = Builder()
    for _ in range(2):
        b.turns(10).user("Go deep")
        b.exchange("Read", {"file_path": "/a", "pages": "", "x": "DEEP"}, toolUseResult="DEEP")
        b.add(b.lines[-1])
    deep = b'{"a":[' * (depth // 2) + b"1" + b"]}" * (depth // 2)
    (path := tmp_path / "s.jsonl").write_bytes(b.data().replace(b'"DEEP"', deep))
    return path


def test_500_levels_work(tmp_path):
    path = nested(tmp_path, 500)
    rules = ("--rule", "remove-unsupported-read-pages", "--rule", "duplicates")

    assert cjc("validate", path)["warnings"] == 4
    assert cjc("repair", path, *rules, "--dry-run")["match_count"] == 4
    assert cjc("compress", path, *COMPRESS)["fates"]["summarized"]


@pytest.mark.parametrize("depth", [1000, 200_000])
def test_far_deeper_is_no_crash(tmp_path, depth):
    done = subprocess.run(
        [sys.executable, "-m", "claude_jsonl_compressor", "validate", nested(tmp_path, depth)],
        cwd=ROOT,
        capture_output=True,
        text=True,
    )

    # Newer Pythons recurse further, and may simply manage.
    assert done.returncode == 0 or done.stderr.startswith("error [limit-exceeded]")


@pytest.mark.parametrize("size", [257 << 20, 9 << 30])
def test_a_line_or_a_file_past_the_limit_is_refused(tmp_path, size):
    path = Builder().turns(1).write(tmp_path / "s.jsonl")
    with path.open("r+b") as file:
        file.truncate(size)  # Sparse.

    assert refused("validate", path)["code"] == "limit-exceeded"
    path.unlink()


def huge_line(unit):
    count = PAST_THE_ABRIDGED_SIZE // len(unit)
    return b'{"a":["HEAD%bTAIL"],"b":"short"}' % (unit * count), count


def test_a_huge_string_is_seen_by_its_ends_and_its_true_size():
    unit = ("row " * 20 + 'é数🚀\\ud83d\\ude80\\\\u\\"\\n\\u00e9').encode()
    raw, count = huge_line(unit)

    body, flags = parse_line(raw)

    (text,), one = body["a"], json.loads(b'"%b"' % unit)
    assert (flags, body["b"]) == (0, "short")
    assert text.startswith(f"HEAD{one}") and text.endswith(f"{one}TAIL") and len(text) < 1 << 20
    assert utf8_size(text) == len(one.encode()) * count + 8


@pytest.mark.slow
def test_damage_in_the_middle_of_a_huge_string_is_still_seen():
    raw, _ = huge_line(b"x" * 1000)
    head, tail = raw[: 16 << 20], raw[16 << 20 :]

    assert parse_line(head + b"\\ud83d" + tail)[1] == Flag.LONE_SURROGATE
    assert parse_line(head + b"\0" + tail)[0] is None
    assert parse_line(head)[0] is None
    assert parse_line(head + b"y" + tail)[0] != parse_line(head + b"z" + tail)[0]


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
@pytest.mark.slow
def test_a_200_mb_line_compresses_in_a_gigabyte(tmp_path):
    b = Builder().turns(5)
    b.exchange(output="HUGE")
    head, tail = b.turns(5, "later").data().split(b"HUGE")
    path = tmp_path / "s.jsonl"
    with path.open("wb") as file:
        file.writelines([head, *[("x" * 999_996 + "🚀").encode()] * 200, tail])
    capped = ["sh", "-c", 'ulimit -v 1048576; exec "$@"', "sh", sys.executable]
    command = ["-m", "claude_jsonl_compressor", "compress", path, *COMPRESS, "--json"]

    report = json.loads(subprocess.run([*capped, *command], cwd=ROOT, capture_output=True).stdout)

    path.unlink()
    assert report["before"]["estimated_tokens"] > 50_000_000
    assert report["after"]["bytes"] < 1 << 20
