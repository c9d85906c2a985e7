"""A rule that the user typed is in the request, after the client's compactions and ours."""

from tests.support.builder import filler
from tests.support.cli import REPLACE, cjc
from tests.support.client import MockApi, continue_session, run_client

SESSION = "5e551000-0000-4000-8000-0000000000aa"
RULE = "Whatever happens, never push"


def with_a_rule_and_a_compaction(home):
    with MockApi("Understood") as api:
        assert run_client(home, api, "-p", RULE, "--session-id", SESSION).returncode == 0
    continue_session(home, SESSION, "some work")
    continue_session(home, SESSION, "/compact", "A forgetful summary")
    for number in range(3):
        sent = continue_session(home, SESSION, f"work {number}", filler(number, 20_000))
    assert RULE not in sent.text


def test_compact_then_compress(home):
    with_a_rule_and_a_compaction(home)

    cjc("compress", SESSION, "--deterministic-summary", *REPLACE)

    assert continue_session(home, SESSION, "go on").text.count(RULE) == 1


def test_compact_trim_compact(home, hooks_only):
    with_a_rule_and_a_compaction(home)

    cjc("trim", SESSION, *REPLACE)
    continue_session(home, SESSION, "/compact", "Forgetful again", hooks_only)

    sent = continue_session(home, SESSION, "go on", args=hooks_only)
    assert sent.text.count(RULE) == 1
