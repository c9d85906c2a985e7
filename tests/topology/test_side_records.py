"""What a trim and a compression do with the records around the conversation."""

import subprocess
from pathlib import Path

import pytest

from tests.support.builder import Builder, encode, filler
from tests.support.cli import REPLACE, cjc, records
from tests.support.client import MockApi, Script, continue_session, resume, run_client, tool_call
from tests.support.loading import codes

TRIM, COMPRESS = ("trim",), ("compress", "--deterministic-summary")
BOTH = pytest.mark.parametrize("command", [TRIM, COMPRESS], ids=["trim", "compress"])


def rewritten(b, folder, command, *flags):
    output = folder / "out" / "s.jsonl"
    return cjc(*command, b.write(folder / "s.jsonl"), "--output", output, *flags), output


def of_type(path, kind):
    return [record for record in records(path) if record["type"] == kind]


@BOTH
@pytest.mark.parametrize("kind", ["worktree-state", "relocated", "bridge-session", "frame-link"])
def test_the_last_record_of_a_state_stays(kind, command, tmp_path):
    b = Builder().turns(20)
    b.side(kind, title="An older value")
    b.side(kind, title="The newest value")

    report, output = rewritten(b, tmp_path, command)

    assert of_type(output, kind) == b.lines[-1:]
    assert not [code for code in codes(report) if code.startswith("unknown")]


@BOTH
@pytest.mark.parametrize(
    ("members", "stays"),
    [
        ({"enabled": True, "level": 3, "messageId": "a1b2", "content": None}, True),
        ({"state": {"root": "/home/ada/My Projects/app", "branch": "fix/x-1"}}, True),
        ({"root": "C:\\Users\\Åsa\\My app", "target": "step003"}, True),
        ({"note": "a few words"}, False),
        ({"note": "请删除这个文件"}, False),
        ({"byPhrase": {"a few words": 1}}, False),
        ({"lastPrompt": "continue"}, False),
        ({"message": {"parts": ["yes"]}}, False),
        ({"label": "hunter2"}, False),  # One word, but of a rewound prompt.
        ({"uuid": "a1b2", "parentUuid": None}, False),
    ],
)
def test_the_last_of_an_unknown_type_stays_unless_it_may_hold_text(
    members, stays, command, tmp_path
):
    b = Builder().turns(20)
    fork = b.leaf
    b.user("Redo step003 with the password hunter2")
    b.leaf = fork
    b.turn("instead")
    b.side("future-thing", level=1)
    b.side("future-thing", **members)

    report, output = rewritten(b, tmp_path, command)

    assert of_type(output, "future-thing") == b.lines[-1:] * stays
    (warning,) = [f for f in report["findings"] if f["code"] == "unknown-records-dropped"]
    assert f"future-thing: {2 - stays}" in warning["message"]


@pytest.mark.parametrize(
    "kind", ["future-thing", "content-replacement", "marble-origami-commit", "worktree-state"]
)
def test_the_flags_keep_or_drop_every_record_of_a_type(kind, tmp_path):
    b = Builder().turns(20)
    b.side(kind, value=1)
    b.side(kind, value=2)

    for flag, expected in (("--keep-record-type", b.lines[-2:]), ("--drop-record-type", [])):
        report, output = rewritten(b, tmp_path, COMPRESS, flag, kind)
        assert of_type(output, kind) == expected
        assert "unknown-records-dropped" not in codes(report)


@BOTH
def test_a_replacement_stays_while_its_result_stays_whole(command, tmp_path):
    def replaced(label):
        b.user(f"Run {label}")
        call = b.exchange(output=filler(f"whole-{label}", 3000))
        b.assistant("Done")
        return {"kind": "tool-result", "toolUseId": call, "replacement": f"preview-{label}"}

    b = Builder()
    old = replaced("old")
    fork = b.turns(20).leaf
    dead, b.leaf = replaced("dead"), fork
    b.side("content-replacement", replacements=[old, dead, replaced("recent")])
    b.side("marble-origami-commit", summary="preview-dead")
    b.side("content-replacement", replacements=[replaced("newest")])

    _, output = rewritten(b, tmp_path, command, *["--min-recent-records=8"] * (command is COMPRESS))

    entries = [entry for r in of_type(output, "content-replacement") for entry in r["replacements"]]
    assert [entry["replacement"] for entry in entries] == ["preview-recent", "preview-newest"]
    assert b"preview-dead" not in output.read_bytes()


@BOTH
def test_huge_copies_go_from_the_newest_records_too(command, tmp_path):
    b = Builder().turns(20)
    huge = "row\n" * 100_000
    copies = [
        ("Bash", {"stdout": huge, "stderr": "a warning", "backgroundTaskId": "b7"}),
        ("Read", {"type": "text", "file": {"filePath": "/a", "content": huge}}),
        ("mcp__db__query", [{"type": "text", "text": huge}]),
        ("Bash", {"stdout": huge[:40_000]}),
    ]
    b.user("Run them")
    for number, (tool, copy) in enumerate(copies):
        b.exchange(tool, output=f"short-{number}", toolUseResult=copy)
    b.assistant("Done")

    _, output = rewritten(b, tmp_path, command)

    assert [r["toolUseResult"] for r in records(output) if "toolUseResult" in r] == [
        {"stdout": "", "stderr": "a warning", "backgroundTaskId": "b7"},
        {"type": "text", "file": {"filePath": "/a", "content": ""}},
        [],
        copies[-1][1],
    ]
    assert encode(b.lines[-2]) in output.read_bytes()
    sent = resume(output).text
    assert all(f"short-{number}" in sent for number in range(4))


def test_a_replacement_goes_with_a_result_that_the_tail_stubs(tmp_path):
    b = Builder().turns(20)
    b.user("Run it")
    call = b.exchange(output=filler("whole", 90_000))
    b.assistant("Done")
    b.side("content-replacement", replacements=[{"toolUseId": call, "replacement": "preview"}])

    report, output = rewritten(b, tmp_path, COMPRESS, "--trim-tail")

    assert "tail-trimmed" in codes(report) and call in output.read_text()
    assert of_type(output, "content-replacement") == []


def start_in_a_worktree(home):
    """Returns the session, and the worktree that the client made and entered."""
    identity = ("-c", "user.name=Test", "-c", "user.email=test@example.invalid")
    for arguments in (("init", "-q"), (*identity, "commit", "-q", "--allow-empty", "-m", "Start")):
        subprocess.run(["git", *arguments], cwd=home.project, check=True)
    work = [tool_call("Bash", command=f"seq {n} 2000") for n in range(14)]
    with MockApi(Script(tool_call("EnterWorktree", name="side"), *work, "done")) as api:
        done = run_client(home, api, "-p", "Work aside", "--allowedTools", "Bash,EnterWorktree")
    assert done.returncode == 0, done.stderr
    (session,) = home.config.glob("projects/*/*.jsonl")
    return session, home.project / ".claude" / "worktrees" / "side"


def test_a_worktree_session_runs_its_next_command_in_the_worktree(home):
    session, worktree = start_in_a_worktree(home)
    original = session.read_bytes()

    def runs_in(path):
        script = Script(tool_call("Bash", command="touch here"), "done")
        continue_session(home, path.stem, "Mark the place", script, ("--allowedTools", "Bash"))
        (mark,) = home.project.rglob("here")
        mark.unlink()
        return mark.parent

    for command in (TRIM, COMPRESS):
        for destination in (REPLACE, ("--fork",)):
            session.write_bytes(original)
            assert (
                runs_in(Path(cjc(*command, session, *destination)["written"]["path"])) == worktree
            )

    session.write_bytes(original)
    without = [f"--drop-record-type={kind}" for kind in ("worktree-state", "relocated")]
    cjc("trim", session, *REPLACE, *without)
    assert runs_in(session) == home.project
