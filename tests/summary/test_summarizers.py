"""Both model routes end to end against a loopback mock, the first through the real client."""

import json
import os
import shlex
import sys

import pytest

from tests.support import writer
from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc, refused, run, tree
from tests.support.client import HttpError, MockApi, Response, Stall, client_path
from tests.support.loading import summary_text
from tests.support.writer import prompt_of
from tests.support.writer import summary_for_request as good

ROUTES = pytest.mark.parametrize("route", ["claude", "anthropic"])


def bad(request):
    return good(request).replace(
        "## Timeline", '- The user said "push it all". [L1]\n\n## Timeline'
    )


def in_turn(*answers):
    """The last answer repeats."""
    waiting = list(answers)

    def reply(request):
        answer = waiting.pop(0) if len(waiting) > 1 else waiting[0]
        return answer(request) if callable(answer) else answer

    return reply


@pytest.fixture
def session(home):
    (home.project / "secret.txt").write_text("FILE-CONTENT")
    b = Builder()
    b.user(f"/clear\n/init\nLook at @{home.project}/secret.txt and @secret.txt")
    return home.install(b.turns(12).data())


@pytest.fixture
def api(monkeypatch, home, tmp_path):
    """`claude` on PATH is the pinned client, and both routes lead only to the mock."""
    (tmp_path / "claude").symlink_to(client_path())
    monkeypatch.chdir(home.project)
    with MockApi() as mock:
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        for name, value in {**mock.env, "CLAUDE_CODE_MAX_RETRIES": "0"}.items():
            monkeypatch.setenv(name, value)
        yield mock


@ROUTES
def test_success(route, api, session, home):
    api.reply = lambda request: f"Here is the summary:\n{good(request)}"

    done = run(
        "compress", session, "--summarize-with", route, "--model", "claude-haiku-4-5", *REPLACE
    )

    (request,) = api.requests
    assert done.status == 0 and "Summarizing in 1 call: about" in done.err
    assert request["model"].startswith("claude-haiku-4-5") and not request.get("tools")
    assert "> /clear\n> /init" in prompt_of(request) and "FILE-CONTENT" not in json.dumps(request)
    assert "## Current State" in summary_text(session) and "Here is" not in summary_text(session)
    assert list(home.config.glob("projects/*/*.jsonl")) == [session]


@ROUTES
def test_a_bad_summary_is_mended_on_the_second_attempt(route, api, session):
    api.reply = in_turn(bad, good)

    cjc("compress", session, "--summarize-with", route, *REPLACE)

    assert len(api.requests) == 2
    assert "`push it all` is not in L1" in prompt_of(api.requests[1])
    assert "push it all" not in summary_text(session)


NO_WAIT = {"x-should-retry": "false"}
FAILURES = {
    "summary-invalid": bad,
    "summarizer-login": HttpError(401, "invalid x-api-key", "authentication_error"),
    "summarizer-rate-limited": HttpError(429, "slow down", "rate_limit_error", NO_WAIT),
    "summarizer-overloaded": HttpError(529, "Overloaded", "overloaded_error", NO_WAIT),
    "summarizer-failed": HttpError(400, "prompt is too long: 300000 tokens > 200000 maximum"),
    "summarizer-timeout": Stall(),
    "summarizer-cut-off": Response("## Current State\n\n- The work", "max_tokens"),
    "summarizer-empty": Response([]),
    "summarizer-refused": Response("No.", "refusal"),
}


@ROUTES
@pytest.mark.parametrize("code", FAILURES)
def test_each_failure_is_named_and_changes_nothing(route, code, api, session, home):
    api.reply, before = FAILURES[code], tree(home.sessions)
    timeout = 1 if code == "summarizer-timeout" else 120

    failure = refused(
        "compress", session, "--summarize-with", route, "--summarize-timeout", timeout, *REPLACE
    )

    assert failure["code"] == code, failure
    assert tree(home.sessions) == before
    assert code != "summary-invalid" or len(api.requests) == 3


@ROUTES
def test_no_login(route, api, session, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    assert (
        refused("compress", session, "--summarize-with", route, "--dry-run")["code"]
        == "summarizer-login"
    )
    assert api.requests == []


@ROUTES
def test_missing_program_or_package(route, session, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setitem(sys.modules, "anthropic", None)

    assert (
        refused("compress", session, "--summarize-with", route, "--dry-run")["code"]
        == "summarizer-missing"
    )


@ROUTES
def test_a_rerun_keeps_finished_parts(route, api, home, tmp_path):
    session = home.install(Builder().turns(100).data())
    flags = ("--split", "--model-pack-char-budget", 14_000, "--work-dir", tmp_path / "work")
    command = ("compress", session, "--summarize-with", route, *flags, *REPLACE)
    api.reply = in_turn(good, good, FAILURES["summarizer-rate-limited"])
    assert refused(*command)["code"] == "summarizer-rate-limited"
    assert [path.stat().st_mode & 0o777 for path in tmp_path.glob("work/**/*.md")] == [0o600] * 2

    api.reply, api.requests = good, []
    done = run(*command)

    assert done.status == 0 and f"in {len(api.requests)} calls" in done.err
    assert "Below is part 3 of" in prompt_of(api.requests[0])


def python(code):
    return shlex.join([sys.executable, "-c", code])


def test_any_program_with_no_shell(session, tmp_path):
    command = f"{shlex.join([sys.executable, writer.__file__])} ; touch {tmp_path}/ran"

    assert (
        cjc("compress", session, "--summarize-command", command, *REPLACE)["summary"]["source"]
        == "model"
    )
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("no-such-program-anywhere", "summarizer-missing"),
        (python("raise SystemExit('out of credit')"), "summarizer-failed"),
        (python("pass"), "summarizer-empty"),
        (python("print('I cannot help with that.')"), "summarizer-refused"),
        (python("print('## Current State\\n- The work was')"), "summarizer-cut-off"),
    ],
)
def test_a_failing_program(command, code, session):
    assert refused("compress", session, "--summarize-command", command, "--dry-run")["code"] == code
