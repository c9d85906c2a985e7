"""What `inspect` says of a trim is what the trim does."""

import json
from itertools import product

import pytest

from tests.support import shared
from tests.support.builder import filler
from tests.support.cli import cjc, refused, run


def foreseen_and_real(path):
    """The tokens left, or None where under 5% go."""
    report = json.loads(run("trim", path, "--dry-run", "--json").out)
    real = None
    if report["ok"]:
        before, after = (report[side]["estimated_tokens"] for side in ("before", "after"))
        real = after if after < before * 0.95 else None
    else:
        assert report["code"] == "nothing-to-gain"
    return cjc("inspect", path)["savings"]["after_trim"], real


def test_text_and_a_write_in_one_record(session, saved):
    for number in range(60):
        session.user(f"Write part {number}")
        arguments = {"file_path": f"/app/{number}.py", "content": filler(number, 9000)}
        call = {"type": "tool_use", "id": f"t{number}", "name": "Write", "input": arguments}
        session.assistant("Writing it now.", call)
        session.result(f"t{number}", "File created")
    foreseen, real = foreseen_and_real(saved())
    assert foreseen == real < cjc("inspect", saved())["size"]["estimated_tokens"] * 0.15


def test_commit_messages_stay_so_nothing_is_promised(session, saved):
    for number in range(60):
        session.user(f"Commit part {number}")
        command = f"git commit -F - <<'EOF'\n{filler(number, 9000)}\nEOF"
        session.exchange("Bash", {"command": command}, f"[main abc{number:04}] part {number}")
    assert refused("trim", saved(), "--dry-run")["code"] == "nothing-to-gain"
    found = cjc("inspect", saved())
    assert found["savings"]["after_trim"] is None
    assert found["advice"]["command"] != "trim"


def test_a_session_of_nothing_but_thinking_is_promised_nothing(session, saved):
    session.think(filler("thought", 9000))
    assert foreseen_and_real(saved()) == (None, None)


def test_after_a_trim_and_more_work(session, saved, tmp_path):
    session.turns(40).pointer()
    cjc("trim", saved(), "--output", trimmed := tmp_path / "trimmed.jsonl")
    session.continuing(trimmed).turns(40, "later").write(trimmed)
    foreseen, real = foreseen_and_real(trimmed)
    assert foreseen == real is not None


@pytest.mark.parametrize("path", shared.ALL)
def test_real_sessions(path):
    foreseen, real = foreseen_and_real(path)
    assert foreseen == real


OUTPUTS = [
    *(filler("plain", size) for size in (60, 120, 199, 200, 260, 9000)),
    "行\n" * 1200,
    f"[main abc1234] Add the parser\n{filler('first', 900)}",
    f"{filler('later', 900)}\nagentId: a1b2c3",
    f"{filler('typed', 900)}<system-reminder>\nThe user sent a message: stop</system-reminder>",
    [{"type": "text", "text": filler("listed", 900)}],
]


@pytest.mark.parametrize("compacted", [False, True])
@pytest.mark.parametrize("tool", ["Bash", "Read", "Task", "TodoWrite", "ExitPlanMode", "Skill"])
def test_every_kind_of_result(session, saved, tool, compacted):
    if compacted:
        session.turns(2).compact("What happened so far.")
    session.turns(20)
    for number, (output, error) in enumerate(product(OUTPUTS, [True, False])):
        session.call(tool, {"file_path": f"/app/{number}.py"}, f"kind{number}")
        session.result(f"kind{number}", output, error)
    session.call(tool, {"file_path": "/app/last.py"}, "last")
    session.result("last", filler("last", 9000))
    session.turns(8, "later")
    foreseen, real = foreseen_and_real(saved())
    assert foreseen == real is not None
