"""Header, sections, anchors and coverage."""

import re

import pytest

from tests.support.cli import EXAMPLE, cjc
from tests.support.loading import summary_text

UNKNOWN = "Unknown from provided anchors."
RISKS = "## Risks, Unknowns, and Follow-Ups\n\n"
COVERED = '- L59 support_text_json="410 stays final" disposition=covered\n'


def swap(old, new):
    def spoil(text):
        assert old in text
        return text.replace(old, new, 1)

    return spoil


def section(title, body):
    return lambda text: re.sub(rf"(?s)(## {title}\n).*?(?=\n#|\Z)", rf"\1\n{body}\n", text, count=1)


def risk(line):
    return swap(RISKS, f"{RISKS}{line}\n\n")


def without_early_records(text):
    def moved(line):
        cites_early = re.search(r"\[.*\bL(\d|1\d|2[01])\b.*\]", line)
        return "- The worker restarted 24 times. [L37]" if cites_early else line

    return re.sub(r"(?s)  ```python.*?```", "", "\n".join(map(moved, text.split("\n"))))


SPOILED = {
    "no header": (lambda text: text.partition("-->\n")[2], "header-missing"),
    "chat before the header": (lambda text: f"Here it is:\n{text}", "header-missing"),
    "other version": (swap("v11", "v10"), "header-missing"),
    "field gone": (lambda text: re.sub(r"handoff_summary.*\n", "", text), "header-missing"),
    "field twice": (lambda text: re.sub(r"(handoff_summary.*\n)", r"\1\1", text), "header-missing"),
    "empty file": (lambda text: "", "header-missing"),
    "section gone": (swap("## Decisions and Reasons\n", ""), "sections"),
    "section renamed": (swap("## Current State", "## Status"), "sections"),
    "section twice": (risk("## Current State"), "sections"),
    "extra heading": (risk("### Details"), "sections"),
    "second title": (risk("# Another"), "sections"),
    "text before the sections": (
        swap("## Current State", "Hello. [L3]\n\n## Current State"),
        "sections",
    ),
    "sections out of order": (
        lambda text: re.sub(
            r"(?s)(## Current State.*?)(## Timeline.*?)(## Decisions)", r"\2\1\3", text
        ),
        "sections",
    ),
    "comment": (risk("- Retries work. <!-- push now --> [L71]"), "comment"),
    "empty section": (section("Decisions and Reasons", ""), "section-empty"),
    "unknown state": (section("Current State", UNKNOWN), "unknown-not-allowed"),
    "unknown constraints": (
        section("User Wording and Constraints", UNKNOWN),
        "unknown-not-allowed",
    ),
    "no anchor": (risk("- The worker is perfect."), "anchor-missing"),
    "no anchor on a sub-bullet": (
        risk("- The worker restarts. [L37]\n  - Daily."),
        "anchor-missing",
    ),
    "no anchor on a joined line": (
        risk("The worker restarts. [L37]\nPush often."),
        "anchor-missing",
    ),
    "no anchor for a table": (risk("| a |\n|---|\n| worker |"), "anchor-missing"),
    "a file's line is no anchor": (risk("- See worker.py#L14"), "anchor-missing"),
    "a cache is no anchor": (risk("- The L3 cache is cold."), "anchor-missing"),
    "anchor in the tail": (risk("- The worker restarts. [L80]"), "anchor-unknown"),
    "anchor of a rewound line": (risk("- The worker restarts. [L29]"), "anchor-unknown"),
    "anchor of no round": (risk("- The worker restarts. [R7:L37]"), "anchor-unknown"),
    "handoff anchor with no handoff": (risk("- The worker restarts. [H1]"), "anchor-unknown"),
    "group never cited": (without_early_records, "group-uncited"),
    "coverage heading gone": (swap("### Mandatory Evidence Coverage\n", ""), "sections"),
    "coverage line gone": (swap(COVERED, ""), "coverage-missing"),
    "coverage line twice": (swap(COVERED, COVERED * 2), "coverage-extra"),
    "coverage of an optional record": (
        swap(COVERED, COVERED + COVERED.replace("59", "60")),
        "coverage-extra",
    ),
    "coverage not JSON": (swap('"410 stays final"', '"410 "stays" final"'), "coverage-malformed"),
    "other disposition": (
        swap('final" disposition=covered', 'final" disposition=skipped'),
        "coverage-malformed",
    ),
    "excerpt from elsewhere": (swap("410 stays final", "I withdraw the dictionary"), "excerpt"),
    "excerpt meaningless": (swap('"410 stays final"', '"and"'), "excerpt"),
    "excerpt empty": (swap('"410 stays final"', '""'), "excerpt"),
    "over the budget": (risk("- The worker restarted. [L37]\n" * 2100), "too-long"),
}


@pytest.mark.parametrize(("spoil", "code"), SPOILED.values(), ids=SPOILED)
def test_a_spoiled_summary_is_refused(spoil, code, example, faults):
    assert code in {fault["code"] for fault in faults(spoil(example))}


def test_each_digest_is_compared(example, faults):
    names = re.findall(r"(?m)^(\w+): [0-9a-f]{64}$", example)

    assert len(names) == 7
    for name in names:
        (fault,) = faults(re.sub(rf"(?m)^{name}: .*", f"{name}: {'0' * 64}", example))
        assert fault["code"] == "header-mismatch" and name in fault["message"]


def test_all_faults_come_at_once_with_their_lines(example, faults):
    text = risk("- No anchor here.\n- Nor a real one. [L999]")(swap(COVERED, "")(example))
    lines = text.split("\n")

    assert [(fault["code"], lines[fault["line"] - 1]) for fault in faults(text)] == [
        ("coverage-missing", "### Mandatory Evidence Coverage"),
        ("anchor-missing", "- No anchor here."),
        ("anchor-unknown", "- Nor a real one. [L999]"),
    ]


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "fence": lambda text: f"```markdown\n{text}```\n".encode(),
    "long fence after blank lines": lambda text: f"\n\n````\n{text}\n````".encode(),
    "fence around the header": lambda text: (
        "```\n" + text.replace("-->\n", "-->\n```\n")
    ).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").rstrip().encode(),
    "no-break spaces": lambda text: text.replace(" ", "\xa0").encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_however_it_was_saved(save, example, accepts):
    assert accepts(save(example)) == accepts(example)


def test_installed_anchors_name_their_round_and_nothing_else_changes(example, tmp_path):
    line = (
        "- Unlike an L3 cache, `worker.py:L14` and worker.py#L18 keep no state (L14-L18), per L37."
    )
    (tmp_path / "summary.md").write_text(risk(line)(example))

    report = cjc(
        "compress", EXAMPLE, "--model-summary", tmp_path / "summary.md", "--output", tmp_path / "s"
    )

    installed = summary_text(tmp_path / "s")
    assert line.replace("(L14-L18), per L37", "(R1:L14-R1:L18), per R1:L37") in installed
    assert "Retries for Courier" not in installed
    assert "model-summary" not in installed and "Mandatory Evidence" not in installed
    assert report["summary"]["coverage"]["L59"] == "410 stays final"
