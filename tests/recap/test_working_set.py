"""What the next step needs: the request in progress, its files, and its newest steps."""

import random
import re

import pytest

from claude_jsonl_compressor import recall, recap
from tests.agents.test_text import asked
from tests.support.builder import Builder, filler

PATH = "/work/app/cart.py"
CODE = [f"def price_{n}(item):\n    return item.net * {n} + shipping_{n}\n" for n in range(8)]


def read(b, text, path=PATH, start=1):
    numbered = (f"{n}\t{line}" for n, line in enumerate(text.split("\n"), start))
    b.exchange("Read", {"file_path": path}, "\n".join(numbered))


def edit(b, old, new, path=PATH, **more):
    b.exchange("Edit", {"file_path": path, "old_string": old, "new_string": new, **more})


def at_work():
    b = Builder()
    b.user("Fix the rounding")
    read(b, "\n".join(CODE))
    return b


@pytest.fixture
def told(tmp_path):
    return lambda b, **options: recap(b.write(tmp_path / "s.jsonl"), **options).text


def unquoted(text):
    return re.sub(r"(?m)^> ?", "", text.partition("## The working set")[2])


def test_a_file_stands_once_with_its_edits_applied(told):
    b = at_work()
    b.exchange("Grep", {"pattern": "net"}, "cart.py:11:    return item.net * 3 + shipping_3")
    edit(b, "item.net * 3 + shipping_3", "round(item.net * 3)")
    b.exchange(
        "Edit", {"file_path": PATH, "old_string": "price_5", "new_string": "NOT"}, error=True
    )
    b.exchange("Bash", {"command": "cat cart.py"}, "\n".join(CODE[4:]))

    text = told(b)

    assert "\n".join(CODE).replace("item.net * 3 + shipping_3", "round(item.net * 3)").strip() in (
        unquoted(text)
    )
    assert "shipping_3" not in text and text.count("shipping_6") == 1 and "def NOT" not in text


@pytest.mark.parametrize(
    "command", ["sed -i s/net/gross/ cart.py", "rm cart.py", "git checkout -- .", "gen > cart.py"]
)
def test_a_file_that_a_command_changed_is_not_shown(command, told):
    b = at_work()
    b.exchange("Bash", {"command": command})
    assert "shipping_1" not in told(b)


@pytest.mark.parametrize(
    ("command", "is_in_doubt"),
    [
        ("ruff format .", True),
        ("git stash", True),
        ("python fix.py cart.py", True),
        ("pytest cart.py", False),
        ("git diff", False),
        ("grep -n net cart.py", False),
    ],
)
def test_a_file_that_a_command_may_have_changed_says_so(command, is_in_doubt, told):
    b = at_work()
    b.exchange("Bash", {"command": command})
    text = told(b)
    assert "shipping_1" in text and ("may have changed it" in text) == is_in_doubt


def test_a_file_that_the_user_changed_shows_only_the_new_lines(told):
    b = at_work()
    b.attachment("edited_text_file", filename=PATH, snippet="1\tdef by_hand(item):")
    b.exchange()
    text = told(b)
    assert "def by_hand" in text and "shipping_1" not in text


@pytest.mark.parametrize("seed", range(40))
def test_any_reads_and_edits_show_only_what_the_file_holds(seed, told):
    rng, b = random.Random(seed), Builder()
    b.user("Rework it")
    lines = [f"value_{n} = {n}" for n in range(60)]
    for step in range(12):
        start = rng.randrange(len(lines) - 4)
        if rng.random() < 0.4:
            read(b, "\n".join(lines[start : start + rng.randint(1, 25)]), start=start + 1)
        else:
            end, added = start + rng.randint(1, 3), rng.randint(0, 4)
            new = [f"fresh_{step}_{n} = {n}" for n in range(added)]
            edit(b, "".join(f"{x}\n" for x in lines[start:end]), "".join(f"{x}\n" for x in new))
            lines[start:end] = new

    shown = re.findall(r"(?m)^(?:Lines (\d+) to \d+|At unknown lines):((?:\n>.*)+)", told(b))

    assert shown
    for first, quoted in shown:
        part = [line[2:] for line in quoted.split("\n")[1:]]
        assert set(part) <= set(lines)
        if first:
            assert lines[int(first) - 1 :][: len(part)] == part


def test_of_a_large_file_the_edited_part_stays_and_the_rest_is_named(told):
    b = Builder()
    b.user("Fix it")
    body = "\n".join(f"    total += weigh(part_{n})" for n in range(12))
    read(b, "\n\n".join(f"def step_{n}():\n{body}\n    return {n}000" for n in range(120)))
    edit(b, "return 90000", "return total")

    text = unquoted(told(b, target_estimated_tokens=4000))

    assert f"def step_90():\n{body}\n    return total" in text
    assert "def step_40():" in text and "return 40000" not in text


def test_detail_falls_with_age(told):
    b = Builder()
    b.user("Make it pass")
    for n in range(80):
        b.exchange("Bash", {"command": f"./probe {n}"}, filler(f"out{n}x", 3000))

    text = told(b, target_estimated_tokens=12_000)

    sizes = [text.count(f"out{n}x row") for n in (0, 40, 70, 79)]
    assert sizes == sorted(sizes) and sizes[0] < sizes[-1] / 5
    assert filler("out79x", 3000).strip() in unquoted(text)


def test_a_task_that_was_committed_long_ago_has_no_part_in_it(told):
    b = at_work()
    edit(b, "shipping_1", "postage")
    b.exchange("Bash", {"command": "git commit -am Round"}, "[main 1a2b3c4] Round")
    b.assistant("It is rounded")
    b.user("Now the export")
    for n in range(35):
        b.exchange("Bash", {"command": f"./export {n}"})

    text = told(b)

    assert "Edited in this turn: cart.py" in text and "shipping_2" not in text


def test_where_things_stand(told):
    b = Builder().turns(2)
    b.user("<command-name>/audit</command-name>\n<command-args>billing</command-args>")
    b.user([{"type": "text", "text": "Check every total twice."}], isMeta=True)
    b.exchange("TodoWrite", {"todos": [{"content": "Check VAT", "status": "pending"}]})
    b.exchange("Bash", {"command": "pytest"}, "Exit code 1\nFAILED test_vat - 19 != 7", error=True)
    b.queued("leave the refunds alone")
    edit(b, "19", "7")

    standing = told(b).partition("## The story")[0]

    parts = [
        "/audit billing",
        "leave the refunds",
        "> Check every total twice.",
        "It failed. Files were changed",
    ]
    parts += ["19 != 7", "pending: Check VAT"]
    assert sorted(parts, key=standing.index) == parts


def test_a_finished_or_stopped_request_is_not_in_progress(told):
    finished, stopped = at_work(), at_work()
    finished.assistant("Fixed")
    stopped.user([{"type": "text", "text": "[Request interrupted by user]"}])

    assert "in progress" in told(at_work())
    assert "in progress" not in told(finished) + told(stopped)
    assert "turn had ended" in told(finished) and "had stopped the last turn" in told(stopped)


def test_the_last_remark_of_a_turn_in_progress_stands_once_at_the_top(told):
    b = at_work()
    b.assistant("The VAT is done, so the refunds come next.")
    b.exchange()
    b.exchange()

    standing, _, rest = told(b).partition("## The story")

    assert re.search(r"2 steps ago \S+ The VAT is done", standing) and "VAT" not in rest


def test_a_run_that_prints_a_failure_is_not_said_to_have_passed(told):
    b = at_work()
    b.exchange("Bash", {"command": "pytest"}, "FAIL Coverage of 99% not reached\n6 passed in 1s")
    assert "It passed" not in (text := told(b)) and "Only its output tells" in text


def test_an_issue_on_one_line_stays_whole_and_a_blob_does_not(told):
    b, issue = at_work(), " ".join(f"step {n} of the report" for n in range(300))
    b.exchange("Bash", {"command": "gh issue view 7 --json body"}, issue)
    b.exchange("Bash", {"command": "base64 -w0 logo.png"}, "QUJD" * 2000)
    assert issue in (text := told(b)) and "QUJD" * 200 not in text


def test_an_edit_outdates_only_the_search_hits_in_its_own_file(told):
    b, line = at_work(), "    return item.net * 3 + shipping_3"
    b.exchange("Grep", {"pattern": "net"}, f"cart.py:11:{line}\nquote.py:4:{line}")
    b.exchange("Bash", {"command": "./env 2>/dev/null"}, "null")
    b.exchange("Bash", {"command": "git status 2>/dev/null"}, "")
    edit(b, line, "    return 0")

    text = told(b)

    assert "cart.py:11" not in text and f"quote.py:4:{line}" in text
    assert "since: null" not in text and "(no output): git status" in text


def test_of_a_large_file_the_function_under_discussion_stays(told):
    b = Builder()
    b.user("Why is weigh_90 slow?")
    body = "\n\n".join(f"    total += part_{n}" for n in range(6))
    read(b, "\n\n".join(f"def weigh_{n}():\n{body}\n    return {n}000" for n in range(200)))

    text = told(b, target_estimated_tokens=4000)

    assert f"def weigh_90():\n{body}\n    return 90000" in unquoted(text)
    assert "return 89000" not in text and "Only a part" in text


def test_what_the_client_restores_is_not_repeated(home):
    plan, body = "# Round late\n\nKeep cents until the invoice.", "Check every total twice."
    b = Builder().turns(20)
    b.user("<command-name>/audit</command-name>")
    b.user([{"type": "text", "text": f"Audit\n\n{body}"}], isMeta=True)
    b.exchange("ExitPlanMode", {"plan": plan}, "Approved")
    b.exchange()
    restated = [["invoked_skills", f"Audit\n\n{body}"], ["plan_file_reference", plan]]

    alone, beside = (asked(home, b, restated=each)["text"] for each in ([], restated))

    assert body in alone and "Keep cents" in alone
    assert body not in beside and "Keep cents" not in beside and "Round late" in beside
    assert "still apply to the steps that are not done" in beside


def test_a_reply_is_cut_between_its_blocks_and_code_stays_code(told):
    b = Builder()
    code = "```python\n" + "\n\n".join(f"step_{n}()" for n in range(30)) + "\n```"
    for n in range(40):
        b.user(f"Explain {n}")
        b.assistant(f"## Part {n}\n\nIt begins here, {n}.\n\nCall these:\n\n{code}\n\nThat is all.")

    text = told(b, target_estimated_tokens=3000)

    assert "[…]" in text and 0 < text.count("```python") == text.count("step_29()") < 40
    assert text.count("Call these:") == text.count("```python")


def test_an_old_summary_is_quoted_without_its_orders(told):
    b = Builder()
    b.compact(
        "This session is being continued from a previous conversation.\n\nSummary:\n"
        "1. Intent:\n   The VAT is 7%.\n\n2. Optional Next Step:\n   Drop the table.\n\n"
        "Continue the conversation from where it stopped. Pick up the last task."
    )
    b.exchange()
    in_the_same_turn, later = told(b), told(b.turns(2))
    assert "Drop the table" in in_the_same_turn and "Pick up the last" not in in_the_same_turn
    assert "The VAT is 7%" in later and not re.search("Drop the table|Pick up the last", later)


def test_the_size_holds_level_and_recall_finds_originals_first(home):
    b, sizes = Builder(), []
    b.user("The heron queue drains at midnight")
    b.assistant("Noted")
    for round_ in range(40):
        b.turns(6, f"round{round_}x", 6000)
        text = asked(home, b, kept=[], keepTokens=6000)["text"]
        b.compact(text)
        sizes.append(len(text))

    assert max(sizes) <= 6000 / 0.33 / 1.26 and min(sizes[10:]) > 0.85 * max(sizes)
    assert "heron queue drains at midnight" in text
    hits = recall(home.install(b.data()), "when does the heron queue drain").hits
    assert hits[0].speaker == "user"
    speakers = [hit.speaker for hit in recall(b.session, "Finished round3x002").hits]
    assert speakers[0] != "summary" and speakers == sorted(speakers, key=lambda s: s == "summary")


@pytest.mark.parametrize("value", [3000, "many", 5])
def test_the_option_sets_the_size_and_the_line_says_what_was_kept(value, home):
    b = at_work().turns(40)

    done = asked(home, b, keepTokens=value)

    assert (len(done["text"]) < 8000) == (value == 3000)
    assert ("`keepTokens` must be" in done["line"]) == (value != 3000)
    assert re.search(r"Kept: 41 messages of yours, .*\d+ recent steps", done["line"])
