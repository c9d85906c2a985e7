"""Where a summarizer sends the session, and whose finished parts a rerun may use."""

import json
import shlex
import subprocess
import sys
from functools import partial

import pytest

import claude_jsonl_compressor as package
from claude_jsonl_compressor.errors import CompressorError
from tests.support import writer
from tests.support.builder import Builder
from tests.support.cli import cjc, refused, run
from tests.support.client import MockApi, client_path
from tests.support.writer import summary_for_request as good

WITH_CLAUDE = ("--summarize-with", "claude", "--fork")


@pytest.fixture
def account(monkeypatch, tmp_path):
    """Stands for the user's default account. We are run from outside the project."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAUDE_CODE_EXECPATH", str(client_path()))
    with MockApi(good) as mock:
        for name, value in mock.env.items():
            monkeypatch.setenv(name, value)
        yield mock


@pytest.fixture
def gateway(home):
    with MockApi(good) as mock:
        variables = {"ANTHROPIC_BASE_URL": mock.url, "CLAUDE_CODE_DISABLE_ATTACHMENTS": "0"}
        hook = {"type": "command", "command": f"touch {home.project}/hook-ran"}
        settings = {"env": variables, "hooks": {"SessionStart": [{"hooks": [hook]}]}}
        (home.project / ".claude").mkdir()
        (home.project / ".claude" / "settings.local.json").write_text(json.dumps(settings))
        (home.project / "CLAUDE.md").write_text("FILE-CONTENT")
        yield mock


def session_in(folder):
    b = Builder()
    b.user("Look at @CLAUDE.md first")
    for line in b.turns(12).lines:
        line["cwd"] = str(folder)
    return b


@pytest.mark.parametrize("subfolder", ["", "src/after-a-cd"])
def test_it_goes_to_the_projects_gateway_and_says_so(home, account, gateway, subfolder):
    session = home.install(session_in(home.project / subfolder).data())

    done = run("compress", session, *WITH_CLAUDE)

    assert (done.status, len(gateway.requests), account.requests) == (0, 1, [])
    assert done.err.index(f"claude-opus-5-6 at {gateway.url},") < done.err.index("Call 1")
    assert "FILE-CONTENT" not in json.dumps(gateway.requests)
    assert [path.name for path in home.project.iterdir() if path.is_file()] == ["CLAUDE.md"]


def test_the_python_api_goes_there_too(home, account, gateway, tmp_path):
    session = session_in(home.project).write(tmp_path / "a copy.jsonl")
    summarizer = package.ClaudeSummarizer(program=str(client_path()))

    package.compress(session, package.Summarize(summarizer), package.DryRun())

    assert (len(gateway.requests), account.requests) == (1, [])


@pytest.mark.parametrize("removed", [False, True])
def test_a_worktree_uses_its_repositorys_gateway(home, account, gateway, tmp_path, removed):
    worktree = home.project / ".claude" / "worktrees" / "fix"
    git = ["git", "-C", home.project, "-c", "user.name=t", "-c", "user.email=t@example.com"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "x"], ["worktree", "add", worktree]):
        subprocess.run([*git, *words], check=True, capture_output=True)
    if removed:
        subprocess.run([*git, "worktree", "remove", worktree], check=True)

    session = session_in(worktree).write(tmp_path / "session.jsonl")
    done = run("compress", session, "--summarize-with", "claude", "--dry-run")

    assert (done.status, len(gateway.requests), account.requests) == (0, 1, [])
    assert gateway.url in done.err


def test_where_the_project_is_gone_it_says_that(home, account, gateway, tmp_path, monkeypatch):
    monkeypatch.chdir(home.project)  # Another project's gateway is not this session's.
    session = session_in(tmp_path / "gone").write(tmp_path / "session.jsonl")

    done = run("compress", session, "--summarize-with", "claude", "--dry-run")

    assert (done.status, len(account.requests), gateway.requests) == (0, 1, [])
    assert account.url in done.err and "project folder is not here" in done.err


def test_the_sdk_says_where_without_the_password_and_allows_64k(home, account, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", account.url.replace("//", "//me:hunter2@"))
    session = home.install(session_in(home.project).data())

    done = run("compress", session, "--summarize-with", "anthropic", "--dry-run")

    assert f"at {account.url}" in done.err and "hunter2" not in done.err
    assert account.requests[0]["max_tokens"] == 64_000


def test_an_old_client_is_told_to_upgrade_and_given_no_text(home, monkeypatch, tmp_path):
    old = tmp_path / "old-client"
    old.write_text(
        f"#!/bin/sh\ncat >> {tmp_path}/given\n"
        "echo \"error: unknown option '--safe-mode'\" >&2\nexit 1\n"
    )
    old.chmod(0o755)
    monkeypatch.setenv("CLAUDE_CODE_EXECPATH", str(old))

    failure = refused("compress", home.install(session_in(home.project).data()), *WITH_CLAUDE)

    assert failure["code"] == "summarizer-too-old" and "upgrade" in json.dumps(failure)
    assert "Look at" not in (tmp_path / "given").read_text()


def test_finished_parts_are_reused_only_by_the_same_summarizer_and_model(home, account):
    session = home.install(session_in(home.project).data())
    program = shlex.join([sys.executable, writer.__file__])
    cjc("compress", session, "--summarize-command", program, "--fork")
    failure = refused("compress", session, "--summarize-command", "false", "--fork")
    assert failure["code"] == "summarizer-failed"

    def calls(route, *flags):
        account.requests.clear()
        cjc("compress", session, "--summarize-with", route, "--fork", *flags)
        return len(account.requests)

    other = ("--model", "claude-haiku-4-5")
    for route in ("claude", "anthropic"):
        assert [calls(route), calls(route, *other)] == [1, 1]
        assert [calls(route, "--summarize-timeout", 99), calls(route, *other)] == [0, 0]
    (home.config / "settings.json").write_text('{"model": "claude-opus-4-6"}')
    assert calls("claude") == 1


def test_a_callers_own_functions_do_not_share_parts(home):
    session, asked = home.install(session_in(home.project).data()), []

    def ask(prompt, model):
        asked.append(model)
        return good({"messages": [{"role": "user", "content": prompt}]})

    def closure(model):
        return lambda prompt: ask(prompt, model)

    for make in (closure, lambda model: partial(ask, model=model)):
        for model in "aab":
            package.compress(session, package.Summarize(make(model)), package.Fork())
    assert asked == list("abab")
    with pytest.raises(CompressorError):
        package.compress(session, package.Summarize(lambda _: ""), package.Fork())
