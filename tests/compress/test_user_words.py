"""Each thing that a person typed is in the summary, put there by code."""

import pytest

from tests.support.builder import Builder, filler
from tests.support.client import resume
from tests.support.loading import compressed, markers, summary_text, words_in

REJECTED = "The user doesn't want to proceed with this tool use. To go on, the user said:\n"


def words_of(output):
    return words_in(summary_text(output))


def test_people_are_told_from_machines(tmp_path):
    b = Builder()
    b.user("M_typed")
    b.user(
        [
            {"type": "text", "text": "<ide_selection>M_NOT_ide</ide_selection>"},
            {"type": "text", "text": "M_blocks"},
        ]
    )
    b.user("<system-reminder>\nM_NOT_reminder\n</system-reminder>\n\nM_after_reminder")
    b.user("Why does <system-reminder>M_inline</system-reminder> show up?")
    b.user("See:\n<tick>M_pasted</tick>\n<system-reminder>\nM_pasted_too\n</system-reminder>\nWhy?")
    b.user("M_before_reminder\n<system-reminder>M_NOT_trailing</system-reminder>")
    b.user("<command-name>/plan</command-name><command-args>M_arguments</command-args>")
    b.user("<bash-input>echo M_bang</bash-input>")
    b.user("<bash-stdout>M_NOT_stdout</bash-stdout><bash-stderr></bash-stderr>")
    b.user("<local-command-stdout>M_NOT_output</local-command-stdout>")
    b.user("M_NOT_meta", isMeta=True)
    b.user("M_NOT_origin", origin={"kind": "task-notification"})
    b.user("M_NOT_harness", rowSource="harness")
    b.user("[Request interrupted by user for tool use]")
    b.queued("M_mid_turn")
    b.attachment("queued_command", prompt="M_NOT_queued", commandMode="task-notification")
    b.side("queue-operation", operation="enqueue", content="M_NOT_pulled_back")
    b.exchange("AskUserQuestion", {}, "answered", toolUseResult={"answers": {"Which?": "M_answer"}})
    b.exchange("Write", {}, REJECTED + "M_old_feedback", error=True)
    b.exchange("Write", {}, "rejected", error=True, userFeedback="M_feedback")
    b.exchange("Bash", {}, "a log says: the user said: M_NOT_log", error=True)
    result = {
        "type": "tool_result",
        "tool_use_id": b.call("ExitPlanMode", {}),
        "content": "M_NOT_ok",
    }
    b.user([result, {"type": "text", "text": "M_approval"}])

    words = words_of(compressed(b.turns(20), tmp_path)[1])

    assert markers(words) == {m for m in markers(b.data().decode()) if "NOT" not in m}
    assert "interrupted" not in words


@pytest.mark.parametrize(
    "text", ["two\n\n## Ledger?\n```\nlines\n````", "数据库 🚀\u2028x", "  spaced\tout "]
)
def test_words_reach_the_model_verbatim(text, tmp_path):
    b = Builder()
    b.user(text)

    assert text in resume(compressed(b.turns(20), tmp_path)[1]).text


def test_long_pastes_are_shortened_before_any_message_goes(tmp_path):
    b = Builder()
    b.user("First rule: never push.")
    b.user(f"PASTE-START {filler('log', 90_000)} PASTE-END")

    report, output = compressed(b.turns(60), tmp_path, "--summary-char-budget", 12_000)

    words, facts = words_of(output), report["summary"]
    assert all(x in words for x in ("never push", "PASTE-START", "PASTE-END", "cut; recall R1:L2"))
    assert (facts["user_messages_shortened"], facts["user_messages_left_to_recall"]) == (1, 0)
    assert len(words) <= 6000 and facts["characters"] <= 12_000


def test_then_older_messages_go_but_never_the_first(tmp_path):
    b = Builder()
    b.user("<command-name>/model</command-name><command-args>opus</command-args>")
    b.user("First rule: never push.")

    report, output = compressed(b.turns(400, size=100), tmp_path, "--summary-char-budget", 4000)

    words, facts = words_of(output), report["summary"]
    newest = facts["user_messages"] + facts["user_messages_left_to_recall"] - 2
    assert "never push" in words and "step001" not in words and f"step{newest:03}" in words
    assert f"{facts['user_messages_left_to_recall']} messages cut, after R1:L2" in words
    assert facts["characters"] <= 4000
