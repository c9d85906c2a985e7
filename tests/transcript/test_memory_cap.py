"""Under a cap on memory, a command does its work or refuses. It never crashes."""

import json
import subprocess
import sys

import pytest

from tests.support.builder import Builder
from tests.support.cli import ROOT, cjc

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="needs `ulimit -v`"),
]


def capped(megabytes, *arguments):
    shell = ["sh", "-c", f'ulimit -v {megabytes << 10}; exec "$@"', "sh", sys.executable]
    command = [*shell, "-m", "claude_jsonl_compressor", *arguments, "--json"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode in (0, 1) and not done.stderr, (megabytes, done.returncode, done.stderr)
    return json.loads(done.stdout)


def with_exchange(tmp_path, *exchange):
    session = Builder().turns(10)
    session.exchange(*exchange, measured=[1e16, 1e-7])
    return session.turns(10, "later").write(tmp_path / "session.jsonl")


@pytest.mark.parametrize("megabytes", [3, 25])
def test_a_huge_result_is_trimmed_to_the_same_bytes(tmp_path, megabytes):
    path = with_exchange(tmp_path, "Bash", None, "a line of output\n" * 60_000 * megabytes)
    free = cjc("trim", path, "--dry-run")["after"]
    for cap in (200, 300):
        assert capped(cap, "trim", path, "--dry-run")["after"] == free
    assert capped(150, "trim", path, "--dry-run").get("code") in (None, "limit-exceeded")


@pytest.mark.parametrize("command", ["validate", "inspect", "compactions", "recap"])
def test_a_huge_input(tmp_path, command):
    path = with_exchange(tmp_path, "Write", {"file_path": "/a", "content": "é = 1\n" * 1_500_000})
    assert capped(90, command, path).get("code") in (None, "limit-exceeded")
    assert capped(200, command, path)["ok"]


def test_stats_does_not_remember_a_lack_of_memory(tmp_path, home):
    home.install(with_exchange(tmp_path, "Bash", None, "x" * 25_000_000))
    assert [file["code"] for file in capped(90, "stats")["damaged"]] == ["limit-exceeded"]
    assert cjc("stats")["damaged"] == []
