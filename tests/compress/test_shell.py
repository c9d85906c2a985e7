"""What is said of a script's commands holds when a real shell runs it."""

import random
import shutil
import subprocess
import sys

import pytest

from claude_jsonl_compressor.recaps.shell import commands_in


@pytest.mark.parametrize(
    ("script", "succeeded", "passed", "failed"),
    [
        ("a && b", True, "ab", ""),
        ("a && b", False, "", ""),
        ("a; b", False, "", "b"),
        ("a || b", True, "", ""),
        ("a || b", False, "", "ab"),
        ("a | b", True, "b", ""),
        ("a && b 2>&1 | c", True, "ac", ""),
        ("a || b && c", True, "c", ""),
        ("a &&\n  b", True, "ab", ""),
        ("set -o pipefail; a | b", True, "ab", ""),
        ("set -euo pipefail\na | b", False, "", ""),
        ("(set -o pipefail); a | b", True, "b", ""),
        ("set -e; a; b", True, "b", ""),
        ("a || exit 1; b", True, "ab", ""),
        ("a && exit 0; b", True, "", ""),
        ("! a", True, "", "a"),
        ("a &", True, "", ""),
        ("(a; b) && { c; }", True, "bc", ""),
        ("if a; then b; fi && c", True, "c", ""),
        ("case x in x) a;; esac; b", True, "b", ""),
        ('echo "$(echo "x; a")"', True, "", ""),
        ("a 'unclosed && b", True, "", ""),
        ("a && b", None, "", ""),
    ],
)
def test_what_a_status_proves(script, succeeded, passed, failed):
    named = [c for c in commands_in(script, succeeded, "") if c.program in ("a", "b", "c")]

    assert "".join(c.program for c in named if c.passed) == passed
    assert "".join(c.program for c in named if c.passed is False) == failed


def random_script(rng, numbers, depth=0):
    if depth > 2 or rng.random() < 0.25:
        if rng.random() < 0.15:
            return rng.choice(["set -e", "set -o pipefail", "set +o pipefail", "exit 0", "exit 1"])
        return f"step {next(numbers)} {rng.choice('001')}"
    forms = ["{}; {}", "{} && {}", "{} || {}", "{} | {}", "( {} ) && {}", "{{ {}; }} || {}"]
    form = rng.choice([*forms, "if {}; then {}; fi", "{{ ! {{ {}; }}; }} && {}"])
    return form.format(*(random_script(rng, numbers, depth + 1) for _ in range(2)))


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("bash"), reason="It needs bash.")
def test_every_claim_holds_in_bash():
    rng, claims = random.Random(7), 0
    for _ in range(300):
        script = random_script(rng, iter(range(99)))
        run = rng.choice(['eval "$1"', 'eval "$1" && true'])
        shell = ["bash", "-c", f'step() {{ echo "$1" >&2; return "$2"; }}; {run}', "bash", script]
        done = subprocess.run(shell, capture_output=True, text=True, check=False)
        for command in commands_in(script, done.returncode == 0, ""):
            if command.program == "step":
                ran = command.words[1] in done.stderr.split()
                assert command.ran in (None, ran), script
                if command.passed is not None:
                    claims += 1
                    assert ran and command.passed == (command.words[2] == "0"), script
    assert claims > 100


def test_any_text_can_be_read():
    rng = random.Random(3)
    words = "a rm ( ) { } if fi for done case esac function ! | || && & ; > << ' \" $( \\"
    parts = [*words.split(), "\n"]
    for script in ["(" * 5000, *(" ".join(rng.choices(parts, k=12)) for _ in range(2000))]:
        assert all(c.ran for c in commands_in(script, True, "") if c.passed), script
