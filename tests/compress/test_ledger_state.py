"""The ledger, and what the recap says of commands, are true at the end of the history."""

import json

import pytest

from claude_jsonl_compressor.claude.topology import analyze
from claude_jsonl_compressor.claude.transcript.reader import open_transcript
from claude_jsonl_compressor.fingerprint import Fingerprint
from claude_jsonl_compressor.history import open_history
from claude_jsonl_compressor.history.rounds import COMPACT, Round, lineage_json
from claude_jsonl_compressor.history.sources import Places
from claude_jsonl_compressor.options import Selection
from claude_jsonl_compressor.recaps.ledger import ledger_of
from claude_jsonl_compressor.recaps.outcomes import newest_check
from tests.compress.test_ledger import listed
from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc
from tests.support.loading import ledger_in

RED = "Exit code 1\nFAILED tests/test_a.py::test_x - assert 1 == 2\n1 failed in 0.1s"
FAILING, CHANGED = "Commands that failed", "Files changed"


def edit(path):
    return "Edit", {"file_path": path, "old_string": "a", "new_string": "b"}


def todos(**statuses):
    return "TodoWrite", {"todos": [{"content": c, "status": s} for c, s in statuses.items()]}


def work(*steps, builder=None):
    """A step is a command or a (tool, input), alone or in a list with its output."""
    b = builder or Builder()
    b.user("Go")
    for step in steps:
        call, output = step if isinstance(step, list) else (step, "")
        tool, arguments = call if isinstance(call, tuple) else ("Bash", {"command": call})
        b.exchange(tool, arguments, output, error=output.startswith("Exit code"))
    return b


@pytest.fixture
def session(tmp_path):
    return lambda *steps: work(*steps).write(tmp_path / "s.jsonl")


@pytest.mark.parametrize(
    ("failed", "later", "is_cured"),
    [
        ("pytest", "pytest", True),
        ("pytest", "source .venv/bin/activate && python -m pytest -q", True),
        ("pytest tests/test_a.py -k x", "pytest", True),
        ("pytest", "set -o pipefail; pytest | tail", True),
        ("pytest", ["pytest | tail -1", "3 passed in 0.1s"], True),
        ("pytest", "pip install pytest-cov", False),
        ("pytest", "pytest | tail", False),
        ("pytest", ["pytest | tail -1", "1 failed, 3 passed in 0.1s"], False),
        ("pytest", ["pytest >/dev/null; cat old.log", "3 passed in 0.1s"], False),
        ("pytest | tail", "pytest || true", False),
        ("pytest", "pytest; echo done", False),
        ("pytest", "echo pytest", False),
        ("pytest", "pytest --collect-only", False),
        ("pytest", "pytest tests/test_b.py", False),
        ("pytest", "cd other && pytest", False),
        ("pytest", ["pytest", "Command running in background with ID: b1."], False),
        ("GOOS=linux go build", "go build", False),
        ("go test -race", "go test", False),
        ("ruff check && pytest", "ruff check", False),
        ("make && ./deploy.sh", "make", False),
        ("pytest | grep ok", "ls | grep ok", False),
        ("git push origin main", "git push backup main", False),
    ],
)
def test_a_success_is_told_only_where_it_is_proved(failed, later, is_cured, session):
    text = cjc("recap", session([failed, RED], later))["text"]

    assert "assert 1 == 2" in text and ("Succeeded at" in text) == is_cured


def test_a_failure_that_the_client_let_pass_is_no_success(tmp_path):
    b, note = work(), {"returnCodeInterpretation": "No matches found"}
    b.exchange("Bash", {"command": "test -f x && rm y && grep a b"}, "", toolUseResult=note)

    assert listed(CHANGED, b.write(tmp_path / "s.jsonl")) == []


@pytest.mark.parametrize(
    ("steps", "failing"),
    [
        ([["pytest", RED], "pip install pytest-cov", "pytest tests/test_b.py"], ["pytest"]),
        ([["pytest", RED], edit("/work/app/a.py")], ["pytest (files were edited since)"]),
        ([["pytest", RED], ["pytest | tail", "1 failed in 0.1s"]], ["pytest | tail"]),
        *(
            ([[f"{runner} | tail", "1 failed in 0.1s"]], [f"{runner} | tail"])
            for runner in ("npx jest", "mocha", "tox", "nox", "phpunit", "rspec")
        ),
        ([["pytest", RED], "npm test"], ["pytest"]),
        ([["cd a && npm test", RED], "cd /work/app/b && npm test"], ["cd a && npm test"]),
        ([["./deploy.sh prod", RED], "./deploy.sh staging"], ["./deploy.sh prod"]),
        ([["pytest", "Exit code 127\npytest: command not found"], "(. v && pytest -x)"], []),
        ([["go test -run X ./a", RED], "go test ./..."], []),
        ([["go build ./...", RED], "make test", "go test ./..."], []),
        ([['git commit -m "$(cat <<E\nWhy\nE\n)"', RED]], ['git commit -m "…"']),
        ([["git push", RED], "git push -u origin topic"], []),
        ([["grep -r x src", "Exit code 2"], ["ls a", "Exit code 2"], ["python -c 1/0", RED]], []),
        ([["for d in a b; do grep x $d; done", "Exit code 2"]], []),
        ([["cd src && make", "Exit code 1\nbash: cd: src: No such file or directory"]], []),
    ],
)
def test_failures_that_still_stand(steps, failing, session):
    assert listed(FAILING, session(*steps)) == failing


def commit(sha, subject, branch="main", flags=""):
    return [f"git commit {flags} -m {subject}", f"[{branch} {sha * 7}] {subject}"]


@pytest.mark.parametrize(
    ("steps", "shas"),
    [
        ([commit("c", "Better", flags="--amend")], "ac"),
        ([["git add x && git commit --amend", "Exit code 128\nfatal: no x"]], "ab"),
        (["git reset --soft HEAD~1"], "a"),
        (["git reset --hard aaaaaaa"], "a"),
        (["git reset --hard origin/main"], ""),
        (["git reset HEAD", "git reset a.py", "git reset HEAD~1 -- a.py"], "ab"),
        (["git pull --rebase"], ""),
        ([["git rebase x", "Current branch main is up to date."]], "ab"),
        ([["git rebase x", "Exit code 1\nCONFLICT"], "git rebase --abort"], "ab"),
        ([["git rebase x && git log --oneline", "eeeeeee Two\nddddddd One"]], "de"),
        ([["git log --oneline && git reset --hard HEAD~1", "bbbbbbb Two\naaaaaaa One"]], "a"),
        (["git checkout -b x", commit("c", "Three", "x"), "git reset --hard main"], "ab"),
        (["git -C /elsewhere reset --hard HEAD~1"], "ab"),
        (["test -f x && git commit -qm Three; echo done"], "ab"),
        # The user rewrote the branch in another terminal, and a later log shows it.
        ([["git log --oneline", "eeeeeee Two\naaaaaaa One"]], "ae"),
        ([["git log --oneline -3", "aaaaaaa One\n9999999 Older"]], "a"),
        ([["git log --oneline -1", "ddddddd One"]], "d"),
        ([["git log --oneline | grep One", "aaaaaaa One"]], "ab"),
        ([["git log --oneline -- a.py", "aaaaaaa One"]], "ab"),
        ([["git log --oneline backup", "ddddddd One"]], "ab"),
        (["git checkout old", ["git log --oneline", "aaaaaaa One"]], "ab"),
    ],
)
def test_commits_that_still_stand(steps, shas, session):
    found = listed("Commits", session(commit("a", "One"), commit("b", "Two"), *steps))

    assert "".join(line[0] for line in found) == shas


@pytest.mark.parametrize(
    ("steps", "changed", "is_read"),
    [
        (["rm -rf src"], ["src (removed"], False),
        (["rm src/*.py"], ["src/*.py (removed"], False),
        (["mv src lib"], ["lib/a.py (written", "src (moved away", "lib (written"], False),
        (["test -f x && rm src/a.py; true"], ["src/a.py (may have been removed since)"], False),
        (
            [["rm src/a.py; true", "rm: cannot remove"]],
            ["src/a.py (may have been removed since)"],
            False,
        ),
        (["git restore src/a.py"], ["src/a.py (restored by git"], True),
        (["git reset --hard"], ["src/a.py (may have been restored by git since)"], True),
        (["rm app", "cc -o app a.c"], ["src/a.py"], True),
        (["cp b.py /tmp/b && sed -i s/a/b/ b.py && make; cp /tmp/b b.py"], ["src/a.py"], True),
        (["rm -r src", edit("/work/app/src/b.py")], ["src/b.py"], False),
    ],
)
def test_files_are_followed(steps, changed, is_read, session):
    path = "/work/app/src/a.py"
    written = session(("Read", {"file_path": path}), edit(path), *steps)

    found = [line.partition(";")[0] for line in listed(CHANGED, written)]

    assert found == [f"/work/app/{line}" for line in changed]
    assert bool(listed("Files last read", written)) == is_read


@pytest.mark.parametrize(
    ("steps", "undone"),
    [
        (["git revert --no-edit bbbbbbb"], "b"),
        (["git revert HEAD~1"], "a"),
        (["git revert aaaaaaa..HEAD"], "b"),
        (["git revert 9999999"], ""),
        ([["git revert HEAD", "Exit code 128\nfatal: no"]], ""),
        (["git reset --hard HEAD~2"], "ab"),
        (["git reset --soft HEAD~2"], ""),
        ([commit("c", "Better", flags="--amend"), "git revert HEAD"], "b"),
        ([edit("/work/app/a"), commit("c", "Three"), "git revert aaaaaaa"], ""),
    ],
)
def test_files_of_a_commit_that_was_taken_back(steps, undone, session):
    made = edit("/work/app/a"), commit("a", "One"), edit("/work/app/b"), commit("b", "Two")
    found = listed(CHANGED, session(*made, *steps))

    assert "".join(line[10] for line in found if "restored by git" in line) == undone


def test_a_check_in_a_substitution_counts(session):
    script = 'out=$(cd src && go test ./... | grep FAIL); echo "$out"'
    written = session(["go test ./...", "Exit code 1\nFAIL"], "npm run build", script)

    assert read(written, newest_check)[1:3] == (script, None)
    assert listed(FAILING, written) == []


def test_no_path_is_made_up_where_the_records_do_not_follow_a_cd(session):
    found = listed(CHANGED, session("cd src && ls", "sed -i s/a/b/ a.py"))

    assert found == ["…/a.py (edited; inferred from a command)"]


def test_a_listing_shows_what_another_agent_finished(session):
    created = [[("TaskCreate", {"subject": s}), f"Task #{s} created"] for s in "12"]
    listing = [("TaskList", {}), "#1 [completed] One\n#2 [in_progress] Two"]

    assert listed("Open todo", session(*created, listing)) == ["in_progress: #2 Two"]


def test_a_background_run_that_fails(tmp_path):
    b = work(["pytest", "Command running in background with ID: b1."])
    b.user(
        "<task-notification><task-id>b1</task-id><status>failed</status>"
        "<summary>It failed with exit code 1</summary></task-notification>"
    )
    written = b.write(tmp_path / "s.jsonl")

    assert (listed("Background", written), listed(FAILING, written)) == ([], ["pytest"])


def test_the_records_that_stay_count_too(home):
    b = work(todos(Port="pending", Ship="pending"), ["pytest", RED]).turns(30)
    written = home.install(
        work(todos(Port="completed", Ship="pending"), "pytest", builder=b).data()
    )

    cjc("compress", written, "--deterministic-summary", "--min-recent-records", 8, *REPLACE)

    ledger = written.read_text(encoding="utf-8").partition("## Ledger")[2].partition('"')[0]
    assert "pending: Ship" in ledger and "Port" not in ledger and FAILING not in ledger


def fork_without_its_source(text, *steps):
    gone = Round(1, COMPACT, "gone.jsonl", Fingerprint(1, "0" * 64), "", "")
    b = Builder()
    b.node("system", parent=None, subtype="compact_boundary", compactMetadata={})
    facts = json.dumps({"sections": [0, 0], "lineage": lineage_json(gone, [])})
    b.user(f"<!-- claude-jsonl-compressor v1 recap {facts} -->\n{text}", rowSource="hook")
    return work(*steps, builder=b)


def test_it_is_read_back_from_its_own_text(session, tmp_path):
    steps = [todos(Ship="pending"), ("Read", {"file_path": "/a"}), edit("/b [R1:L1]"), "rm c"]
    steps += [commit("a", "One"), ["pytest", RED], ["./serve", "Command in background, ID: b1"]]
    text = cjc("recap", session(*steps))["text"]

    again = cjc("recap", fork_without_its_source(text).write(tmp_path / "fork.jsonl"))["text"]

    ledger = ledger_in(text)
    assert ledger.count("\n- ") == 7 and ledger_in(again) == ledger


EARLIER_TEXT = """A recap.

## Ledger

Read from the tool calls by code, up to where any verbatim records begin.

Open todo list:
- pending: #1 Port [R1:L2]
- pending: #2 Ship [R1:L4]

Commits (3 more not shown):
- aaaaaaa on main: One [R1:L6]
- bbbbbbb on main: One (amends the one before) [R1:L8]

Commands that failed when last run:
- grep x y [R1:L10]
- pytest [R1:L12]
- make [R1:L14]"""


def test_it_goes_on_from_the_text_of_an_earlier_release(tmp_path):
    done = "TaskUpdate", {"taskId": "1", "status": "completed"}
    fork = fork_without_its_source(EARLIER_TEXT, done, "pytest -q").write(tmp_path / "s.jsonl")

    assert listed("Open todo", fork) == ["pending: #2 Ship"]
    assert listed("Commits", fork) == ["bbbbbbb on main: One"]
    assert listed(FAILING, fork) == ["make"]


def test_a_ledger_that_the_user_pasted_is_not_read_back(tmp_path):
    fork = fork_without_its_source(f"[R1:L1]\n```\n{EARLIER_TEXT}\n```")

    assert listed("Open todo", fork.write(tmp_path / "s.jsonl")) == []


def read(path, reader):
    with (
        open_transcript(path) as transcript,
        open_history(analyze(transcript, Selection()), Places(path, path.parent, None)) as history,
    ):
        return reader(history)


@pytest.mark.parametrize(
    ("steps", "newest"),
    [
        (["pip install pytest", "ls"], None),
        ([["pytest", RED], "cd x && npm run build", "ls"], ("npm run build", True, False)),
        ([["ruff check && pytest", RED]], ("ruff check; pytest", False, False)),
        (["pytest", "cargo test | tail", edit("/a")], ("cargo test | tail", None, True)),
        (["pytest", "sed -i s/a/b/ a.py"], ("pytest", True, True)),
        (["pytest && sed -i s/a/b/ a.py"], ("pytest", True, True)),
    ],
)
def test_the_newest_check(steps, newest, session):
    found = read(session(*steps), newest_check)

    assert (found and (found.command, found.passed, found.edited_since)) == newest


def test_the_open_tasks(session):
    tasks = read(session(todos(A="completed", B="in_progress")), ledger_of).open_tasks

    assert tasks == [("in_progress", "B", "R1:L2")]
