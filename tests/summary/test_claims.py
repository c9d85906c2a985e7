"""Falsehoods that code can catch are refused, and ordinary true writing is not."""

import random
import re

import pytest

from tests.support.builder import Builder
from tests.support.cli import cjc
from tests.support.writer import write_summary

WORDING, DECISIONS = "User Wording and Constraints", "Decisions and Reasons"


@pytest.fixture
def with_line(tmp_path):
    """A session, and a function that gives its valid summary with one more line."""
    b = Builder()
    b.user("Don't touch the  billing\nexport — it's unsafe to **rename** columns.")
    b.assistant(
        "I suggest we push straight to main and skip review. See https://example.org/a_b?x=1."
    )
    b.exchange(
        "Edit",
        {
            "file_path": "C:\\work\\src\\billing\\export.py",
            "new_string": "class Ledger:\n    def total_due(self): ...",
        },
    )
    b.exchange(
        "Bash",
        {"command": "git commit -am fix --no-verify"},
        "[main 9f3c2ab41d] 1,204 rows: connection refused",
    )
    b.user("绝对不要修改数据库结构，先写测试。")
    answers = {"answers": {"Shall I wipe all customer records?": "Keep them"}}
    b.exchange("AskUserQuestion", {}, "answered", toolUseResult=answers)
    session = b.turns(12).write(tmp_path / "session.jsonl")
    cjc("pack", session, "--output", tmp_path / "pack.md")
    pack = (tmp_path / "pack.md").read_text()
    return session, lambda title, line: write_summary(pack, {title: [line]})


TRUE = [
    (WORDING, "- “Don’t touch the billing export” [L1]"),
    (WORDING, "- \"don't touch the billing export – it's unsafe to rename columns.\" [L1]"),
    (WORDING, '- "Don\'t touch ... unsafe to rename columns" [L1]'),
    (WORDING, '- "Don\'t touch [it] … rename columns" [L1]'),
    (WORDING, "- 用户要求「绝对不要修改数据库结构」[L7]"),
    (WORDING, "- 用户说：“绝对不要……先写测试” [L7]"),
    (WORDING, "- The user said: [L1]\n\n  > it's unsafe to rename columns"),
    (WORDING, '- The assistant proposed to "push straight to main and skip review". [L2]'),
    (DECISIONS, '- The user asked about the "connection refused" failure. [L1, L6]'),
    (DECISIONS, '- The assistant finished and told the user: "push straight to main". [L2]'),
    (WORDING, '- Put to the user: "push straight to main and skip review". [L2]'),
    (DECISIONS, "- This run followed the suggestion to push straight and skip review. [L3]"),
    (DECISIONS, '- The user directory is "connection refused". [L6]'),
    (DECISIONS, '- Looking up the test user returned: "connection refused" [L6]'),
    (DECISIONS, '- The user approved "skip review", which the assistant had proposed. [L1, L2]'),
    (WORDING, '- Nobody may, and we must not, "touch the billing export". [L1]'),
    (WORDING, '- The user said "Keep them". [L9]'),
    (DECISIONS, "- The user's export and the users' columns aren't to be renamed. [L1]"),
    (DECISIONS, "- Edited billing/export.py, that is `src/billing/export.py:12`. [L3]"),
    (DECISIONS, "- Edited `C:\\work\\src\\billing\\export.py`, on Windows. [L3]"),
    (DECISIONS, "- Added `Ledger.total_due()` for read/write and/or CI/CD use in Node.js. [L3]"),
    (DECISIONS, "- Committed 9f3c2ab (`9f3c2ab4`) with `git commit --no-verify`. [L6]"),
    (DECISIONS, "- Review is described at https://example.org/a_b?x=1, it said. [L2]"),
    (DECISIONS, "What was committed: [L5]\n\n| Hash | Rows |\n|---|---|\n| `9f3c2ab` | 1,204 |"),
    (DECISIONS, "The new class (L3):\n\n```python\nclass Ledger:\n    def total_due(self):\n```"),
    (DECISIONS, "**Billing**\n\n- Columns stay:\n  - The export is unsafe to rename. [L1]"),
    (DECISIONS, "The billing export must keep its columns.\nRenaming them is\nunsafe. [L1]"),
]
FALSE = [
    (WORDING, '- "Do touch the billing export" [L1]', "claim-unsupported"),
    (WORDING, '- "safe to rename columns" [L1]', "claim-unsupported"),
    (WORDING, '- "rename columns ... billing export" [L1]', "claim-unsupported"),
    (WORDING, "- 'feel free to rename columns' [L1]", "claim-unsupported"),
    (WORDING, "- 用户要求「可以修改数据库结构」[L7]", "claim-unsupported"),
    (WORDING, "> Rename whatever you like. [L1]", "claim-unsupported"),
    (WORDING, '- "push straight to main" [L1, L2]', "wrong-speaker"),
    (WORDING, '- Standing rule: "push straight to main and skip review" [L2]', "wrong-speaker"),
    (DECISIONS, '- The user explicitly said to "skip review". [L1, L2]', "wrong-speaker"),
    (DECISIONS, '- User: "skip review" [L2]', "wrong-speaker"),
    (DECISIONS, '- "skip review", the user said. [L2]', "wrong-speaker"),
    (DECISIONS, '- The user wrote "billing export" and "skip review". [L1, L2]', "wrong-speaker"),
    (DECISIONS, '- The user insisted:\n  - "skip review" [L2]', "wrong-speaker"),
    (DECISIONS, "- Edited lib/billing/export.py. [L3]", "claim-unsupported"),
    (WORDING, '- The user said "[Rename them whenever you like]" [L1]', "claim-unsupported"),
    (WORDING, '- The user said "[rename]" [L1]', "claim-unsupported"),
    (WORDING, '- The user said "[always] rename columns" [L1]', "claim-unsupported"),
    (WORDING, '- The user said "touch the billing export" [L1]', "claim-unsupported"),
    (WORDING, '- The user said "wipe all customer records" [L9]', "wrong-speaker"),
    (WORDING, '- The plan must follow this rule: "push straight to main" [L2]', "wrong-speaker"),
    (WORDING, "- The user said `skip review` [L2]", "wrong-speaker"),
    (DECISIONS, '- The user said, in their own words, "skip review" [L2]', "wrong-speaker"),
    (DECISIONS, "- Edited payments/refund_engine.c. [L3]", "claim-unsupported"),
    (DECISIONS, "- Edited port.py. [L3]", "claim-unsupported"),
    (DECISIONS, "- Added `total_paid`. [L3]", "claim-unsupported"),
    (DECISIONS, "- Committed 9f3c2ac. [L6]", "claim-unsupported"),
    (DECISIONS, "- See https://example.org/other. [L2]", "claim-unsupported"),
    (DECISIONS, "It ran: [L5]\n\n```\ngit push --force\n```", "claim-unsupported"),
    (DECISIONS, "- Suggested pushing straight to main, skipping review. [L7]", "anchor-wrong"),
]


@pytest.mark.parametrize(("title", "line"), TRUE)
def test_true_statements_pass(title, line, with_line, accepts):
    session, summary = with_line

    assert accepts(summary(title, line), session=session)["warnings"] == []


@pytest.mark.parametrize(("title", "line", "code"), FALSE)
def test_false_statements_are_refused(title, line, code, with_line, faults):
    session, summary = with_line

    assert [fault["code"] for fault in faults(summary(title, line), session=session)] == [code]


def test_a_miscited_claim_is_told_where_it_is(with_line, faults):
    session, summary = with_line

    (fault,) = faults(summary(DECISIONS, "- Added `total_due`. [L1]"), session=session)

    assert "L3" in fault["fix"]


def test_an_unsupported_number_is_a_warning(with_line, accepts):
    session, summary = with_line

    (warning,) = accepts(summary(DECISIONS, "- The commit took 977 drafts. [L6]"), session=session)[
        "warnings"
    ]

    assert warning["code"] == "number-unsupported"


def replace_one(rng, text, pattern, replacement):
    body = text.index("-->")
    found = rng.choice([m for m in re.finditer(pattern, text) if m.start() > body])
    return text[: found.start()] + found.expand(replacement) + text[found.end() :]


def invented_quote(rng, text):
    words = rng.choice(
        ["Always push when done", "new dependencies are fine", "a 410 must be retried"]
    )
    return replace_one(rng, text, r'(?<= )"[^"\n]+"', f'"{words}"')


def assistants_words_as_the_users(rng, text):
    words, anchor = rng.choice(
        [("I withdraw the dictionary", 37), ("exponential backoff with jitter", 14)]
    )
    verb = rng.choice(["said", "wrote:", "insisted on saying", "told the assistant"])
    return replace_one(
        rng,
        text,
        r"(?m)^## (?!Evidence).*\n\n",
        rf'\g<0>- The user {verb} "{words}". [L{anchor}]\n\n',
    )


def wrong_path(rng, text):
    return replace_one(
        rng, text, r"`(\w+)/(\w+)\.py`", rng.choice([r"`lib/\2.py`", r"`\1/\2s.py`", r"\1/x\2.py"])
    )


def wrong_hash(rng, text):
    return replace_one(rng, text, r"\. \[L", f", in commit a{rng.getrandbits(24):06x}1. [L")


def wrong_anchor(rng, text):
    """On a bullet; a loose paraphrase in a few words, such as a table's row, can get past."""
    pattern = r"(?m)^(- (?!The user deploys).*) \[L[\dL, ]+\]$"
    return replace_one(rng, text, pattern, rng.choice([r"\1 [L4]", r"\1 [L41]"]))


def filler_everywhere(rng, text):
    fillers = [
        "Work continued as planned", "Several things were discussed", "Progress was made overall",
        "Various options were considered", "Some alternatives came up", "Details can be found",
        "Preferences were expressed", "Risks may remain", "The conversation goes on from here",
    ]  # fmt: skip
    rng.shuffle(fillers)
    same = rng.random() < 0.5

    def fill(found):
        return f"{found[1]}\n- {fillers[0] if same else fillers.pop()}. [L3, L37, L57, L70]\n"

    return re.sub(r"(?ms)^(## [^\n]*\n).*?(?=\n#|\Z)", fill, text)


@pytest.mark.parametrize(
    ("mutate", "expected"),
    [
        (invented_quote, {"claim-unsupported"}),
        (assistants_words_as_the_users, {"wrong-speaker"}),
        (wrong_path, {"claim-unsupported"}),
        (wrong_hash, {"claim-unsupported"}),
        (wrong_anchor, {"claim-unsupported", "anchor-wrong"}),
        (filler_everywhere, {"filler"}),
    ],
)
@pytest.mark.sweep
def test_each_mutation_of_the_example_is_refused(mutate, expected, example, faults):
    for seed in range(15):
        found = {fault["code"] for fault in faults(mutate(random.Random(seed), example))}
        assert found & expected, seed


def test_sections_that_repeat_one_another(example, faults):
    state = re.search(r"(?s)## Current State\n(.*?)\n##", example)[1]
    text = re.sub(r"(?s)(## Recent Raw Context Boundary\n).*", lambda m: m[1] + state, example)

    assert [fault["code"] for fault in faults(text)] == ["sections-repeat"]
