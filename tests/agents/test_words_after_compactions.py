"""A rule that the user typed is in the request, after the client's compactions and ours."""

from tests.support.builder import filler
from tests.support.cli import REPLACE, cjc
from tests.support.client import MockApi, Sent, continue_session, run_client
from tests.support.terminal import Terminal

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


def test_compactions_by_the_client_after_one_of_ours(hooks_only, home):
    with_a_rule_and_a_compaction(home)
    cjc("compress", SESSION, "--deterministic-summary", *REPLACE)

    for number in range(2):
        continue_session(home, SESSION, f"also rule {number}")
        continue_session(home, SESSION, "/compact", "Forgetful again", hooks_only)
        sent = continue_session(home, SESSION, "go on", args=hooks_only).text
        assert "Forgetful again" in sent and sent.count(RULE) == 1 and "also rule 0" in sent


def test_a_rewind_straight_before_the_compaction(hooks_only, home):
    with MockApi("A forgetful summary") as api, Terminal(home, api, *hooks_only) as terminal:
        for prompt in ("first rule", "second rule", "REWOUND wish"):
            terminal.send(prompt)
        terminal.rewind("REWOUND wish")
        terminal.submit("/compact")
        terminal.wait_for("Compacted")
        terminal.send("go on")

    sent = Sent(api.conversation_requests[-1:]).text
    assert "first rule" in sent and "REWOUND" not in sent
