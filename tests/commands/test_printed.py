"""Every command that the program prints runs as printed."""

from tests.support.builder import Builder
from tests.support.cli import run


def test_inside_claude_code_a_fork_is_resumed_with_the_slash_command(home, monkeypatch):
    session = home.install(Builder().turns(30).data())
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", session.stem)
    printed = run("trim", session, "--fork").out
    (fork,) = set(home.sessions.glob("*.jsonl")) - {session}
    assert printed.endswith(f"Next: /resume {fork.stem}\n")
