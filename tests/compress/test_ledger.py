"""The ledger says only what the tool calls show."""

import re

import pytest

from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc
from tests.support.loading import ledger_in


@pytest.fixture
def ledger(tmp_path):
    def of(title, *exchanges):
        b = Builder()
        b.user("Go")
        for first, output, *failed in exchanges:
            tool, arguments = first if isinstance(first, tuple) else ("Bash", {"command": first})
            b.exchange(tool, arguments, output, error=bool(failed))
        return listed(title, b.write(tmp_path / "s.jsonl"))

    return of


def listed(title, session):
    text = ledger_in(cjc("recap", session)["text"]).partition(f"\n{title}")[2]
    return re.findall(r"(?m)^- (.*) \[R", text.partition("\n\n")[0])


@pytest.mark.parametrize(
    "error",
    [
        "<tool_use_error>Sibling tool call errored</tool_use_error>",
        "Permission for this action was denied by a classifier.",
        "Permission to use Bash with command make has been denied.",
        "The user doesn't want to proceed with this tool use.",
        "PreToolUse:Bash hook error: not on Fridays",
        "This command requires approval",
        "[Request interrupted by user for tool use]",
    ],
)
def test_a_command_that_never_ran_neither_fails_nor_passes(error, ledger):
    runs = [("make a", "Exit code 2\nit was blocked by a lock", True), ("make a", error, True)]

    assert ledger("Commands that failed", *runs, ("make b", error, True)) == ["make a"]


@pytest.mark.parametrize(
    ("command", "output", "commits"),
    [
        ("git commit -m 'One'", "[main 1a2b3c4] One", ["1a2b3c4 on main: One"]),
        ('git commit -qm "One" && git log --oneline', "1a2b3c4 One\n0000aaa Old", ["1a2b3c4 One"]),
        (
            "git commit -qF - <<'E' && git log -1\nTwo\n\nWhy\nE",
            "5d6e7f8 (HEAD) Two",
            ["5d6e7f8 Two"],
        ),
        (
            'git -C app commit -q -m "$(cat <<\'EOF\'\nIt\'s "three"\nEOF\n)"',
            "",
            ['no hash shown: It\'s "three"'],
        ),
        (
            "git commit --amend -m One",
            "[a 1a2b3c4] One",
            ["1a2b3c4 on a: One"],
        ),
        ('grep "git.*commit.*-m" log', "[main 1a2b3c4] Old", []),
        ("echo 'git commit -m \"x\"'", "", []),
        ("cat > howto <<EOF\ngit commit -m x\nEOF", "", []),
        ("timeout 9 /usr/bin/git commit -m One", "[a 1a2b3c4] One", ["1a2b3c4 on a: One"]),
        ("echo git commit -m x", "", []),
        ("git commit --dry-run -m x", "", []),
        ("git commit -m x || true", "nothing to commit, working tree clean", []),
    ],
)
def test_commits(command, output, commits, ledger):
    assert ledger("Commits", (command, output)) == commits


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        ("test -f x && rm data.db; echo done", []),
        ("rm a 2>/dev/null; rm b || true", ["b (removed"]),
        ("rm a & wait", []),
        ("clean() { rm a; }; echo ready", []),
        ("(cd sub && rm a); rm b", ["sub/a (removed", "b (removed"]),
        ("make > /tmp/make.log", []),
        (
            "echo hi > a.txt 2>&1; ls >> 'b c.txt' 2>/dev/null",
            ["a.txt (written", "b c.txt (written"],
        ),
        ("cat > a.py <<'EOF'\nif a > b: rm(x)\nEOF", ["a.py (written"]),
        ("sed -i '' -e 's/a>b/c/' a.py b.py", ["a.py (edited", "b.py (edited"]),
        ("cd src && sed -i.bak s/a/b/ a.py", ["src/a.py (edited"]),
        ("git mv a.py lib/", ["a.py (moved away", "lib/a.py (written"]),
        ("FORCE=1 rm -rf build | tee -a log", ["build (removed if it existed", "log (written"]),
        ("sed -n 1p a.py; grep '>' a.py; echo \"rm x\"; git rm --cached a.py", []),
        ("ssh host 'rm a'; [[ a > b ]]; echo $((1 > 2)) # rm a", []),
        ("rm $FILE; cd $WHERE && rm a; test -e b || rm b", []),
        ("if [ -e a ]; then rm a; fi; for f in a; do rm b; done; rm c", ["c (removed"]),
        ("docker rm web; npm rm left-pad", []),
    ],
)
def test_files_that_a_command_plainly_changed(command, changed, ledger):
    expected = [f"/work/app/{entry}; inferred from a command)" for entry in changed]

    assert ledger("Files changed", (command, "")) == expected
    assert ledger("Files changed", (command, "Exit code 143\nCommand timed out", True)) == []


@pytest.mark.parametrize(
    ("tool", "output", "failed", "is_open"),
    [
        ("TaskStop", "<tool_use_error>Task b1 is not running (status: completed)", [True], False),
        ("TaskStop", "Permission to use TaskStop has been denied.", [True], True),
        ("BashOutput", "<status>completed</status>", [], False),
        ("TaskOutput", "<status>running</status>", [], True),
    ],
)
def test_background_tasks(tool, output, failed, is_open, ledger):
    start = ("./serve", "Command running in background with ID: b1. Output goes to /t")

    found = ledger("Background tasks", start, ((tool, {"task_id": "b1"}), output, *failed))

    assert found == ["b1: ./serve"] * is_open


@pytest.mark.parametrize("trimmed", [False, True])
@pytest.mark.parametrize(
    ("report", "is_open"),
    [
        ("<event>queue: 12</event>", True),
        ("<event>the log says [Monitor stopped]</event>", True),
        ("<status>completed</status>", False),
        ("<status>failed</status>", False),
        ("<event>[Monitor expired after 1s]</event>", False),
        ("<event>[Monitor timed out]</event>", False),
    ],
)
def test_a_monitor_is_a_background_task_until_it_ends(home, report, is_open, trimmed):
    b = Builder()
    b.user("Go")
    watch = {"command": "tail -f queue.log", "description": "Queue depth"}
    b.exchange("Monitor", watch, "Monitor started (task b7, timeout 1000ms). " + "Go on. " * 400)
    b.user(f"<task-notification>\n<task-id>b7</task-id>\n{report}\n</task-notification>")
    session = home.install(b.turns(10).data())
    if trimmed:
        cjc("trim", session, "--keep-recent", 0, *REPLACE)

    assert listed("Background tasks", session) == (["b7: Queue depth"] if is_open else [])


@pytest.mark.parametrize("trimmed", [False, True])
def test_a_background_task_with_a_large_copy_beside_its_notice(home, trimmed):
    b = Builder()
    b.user("Go")
    notice = "Command running in background with ID: b1. Output goes to /t"
    copy = {"stdout": "so far\n" * 2000, "backgroundTaskId": "b1"}
    b.exchange("Bash", {"command": "./serve"}, notice, toolUseResult=copy)
    session = home.install(b.turns(10).data())
    if trimmed:
        cjc("trim", session, "--keep-recent", 0, *REPLACE)

    assert listed("Background tasks", session) == ["b1: ./serve"]


def test_it_is_read_through_a_compaction_and_a_trim(home):
    b = Builder()
    b.user("Go")
    b.exchange("Write", {"file_path": "/work/app/early.py", "content": "x"})
    b.compact("A forgetful summary")
    b.exchange("Bash", {"command": f"cat > late.py <<EOF\n{'pass ' * 200}\nEOF"})
    session = home.install(b.turns(10).data())

    cjc("trim", session, *REPLACE)

    assert [name.split()[0] for name in listed("Files changed", session)] == [
        "/work/app/early.py",
        "/work/app/late.py",
    ]
