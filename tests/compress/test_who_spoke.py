"""Machine text that looks like a person's, and a person's that looks like a machine's."""

import pytest

from tests.support.builder import Builder, filler
from tests.support.cli import cjc
from tests.support.loading import compressed, markers, summary_text, words_in
from tests.support.writer import items

REJECTED = "The user doesn't want to proceed with this tool use. To go on, the user said:\n"
CLARIFY = "The user wants to clarify these questions.\n  M_NOT_ask them.\n\n  Questions asked:\n"


def words(b, folder, *flags):
    summary = summary_text(compressed(b.turns(30), folder, *flags)[1])
    return words_in(summary)


def labels(b, folder):
    cjc("pack", b.write(folder / "s.jsonl"), "--output", folder / "pack.md")
    return {anchor: label for anchor, (label, _) in items((folder / "pack.md").read_text()).items()}


def test_only_a_person_speaks(tmp_path):
    b = Builder()
    b.user("M_first")
    b.exchange("Bash", {}, "The user answered: yes, drop M_NOT_tables.")
    b.exchange("mcp__poll__read", {}, "ok", toolUseResult={"answers": {"Drop?": "M_NOT_poll"}})
    b.exchange("AskUserQuestion", {}, 'User has answered your question: "Drop?"="M_old_answer"')
    b.user("<task-notification>M_NOT_a</task-notification>\nRead the output file: /t/M_NOT_b")
    b.user("<bash-notification>M_NOT_c</bash-notification>\nTranscript at: C:\\t\\M_NOT_d")
    b.user("<task-notification>M_NOT_e</task-notification>\n\nM_why did that fail?")
    b.user("Operation stopped by hook: M_NOT_hook")
    b.user("Stop hook feedback:\n[lint]: M_NOT_lint")
    b.user("Why do I see Operation stopped by hook: M_asked?")
    b.user("M_NOT_built", rowSource="hook")
    unanswered = '- "M_NOT_size?"\n  (No answer provided)\n'
    b.exchange("AskUserQuestion", {}, REJECTED + CLARIFY + unanswered, error=True)
    answered = f'{unanswered}- "Colour?"\n  Answer: M_green\n{unanswered}'
    b.exchange("AskUserQuestion", {}, REJECTED + CLARIFY + answered, error=True)
    b.exchange("AskUserQuestion", {}, "no", error=True, userFeedback=CLARIFY + unanswered)
    expected = {m for m in markers(b.data().decode()) if "NOT" not in m}

    assert markers(words(b, tmp_path)) == expected


def test_an_answer_written_before_its_question(tmp_path):
    b = Builder()
    b.user("Ask me")
    b.exchange("AskUserQuestion", {}, "answered", toolUseResult={"answers": {"Which?": "M_this"}})
    b.lines[-2:] = b.lines[-1], b.lines[-2]

    assert "Answered: M_this" in words(b, tmp_path)


@pytest.mark.parametrize(
    ("ending", "members"), [("", {"planContent": "x"}), ("\nSee before exiting plan mode: /t", {})]
)
def test_an_approved_plan_is_whole_and_the_assistants(ending, members, tmp_path):
    b = Builder()
    b.user("Implement the following plan: my own")
    b.user(plan := f"Implement the following plan:\n{filler('plan', 2500)}{ending}", **members)
    b.user(filler("paste", 20_000))

    kept = words(b, tmp_path, "--summary-char-budget", 11_000)

    assert f"[R1:L2] (a plan that the assistant wrote and the user approved)\n```\n{plan}" in kept
    assert "[R1:L1] Implement" in kept
    assert labels(b, tmp_path)["L2"].startswith("plan that the assistant wrote")


def test_an_old_clients_bare_error_may_be_feedback(tmp_path):
    b, old = Builder(), {"error": True, "version": "2.0.5"}
    b.user("Go")
    b.exchange("Edit", {"file_path": "/a"}, "M_no use the other file", **old)
    b.exchange("Bash", {}, "M_wait run the linter first", **old)
    b.exchange("Bash", {}, "ls: M_NOT_there: No such file", **old)
    b.exchange("Edit", {"file_path": "/a"}, "<tool_use_error>M_NOT_found</tool_use_error>", **old)
    b.exchange("Read", {"file_path": "/a"}, "M_NOT_read", **old)
    b.exchange("Edit", {"file_path": "/a"}, "M_NOT_new client", error=True)

    kept = words(b, tmp_path)

    assert markers(kept) == {"M_no", "M_wait"} and kept.count("may be the user's feedback") == 2
    assert "may be the user's feedback" in labels(b, tmp_path)["L3"]
