"""Each row of the table: the finding, its rule, a clean result, and the real client's request."""

import json

import pytest

from tests.repair import damage as d
from tests.repair.running import around, found, repaired, rule_flags
from tests.support.cli import cjc, refused
from tests.support.client import resume

SAFE = [
    (d.orphaned_result, "tool-result-orphaned", "tool-pairing"),
    (d.orphaned_answer, "tool-result-orphaned", "tool-pairing"),
    (d.unanswered_call, "tool-call-unanswered", "tool-pairing"),
    (d.late_result, "tool-result-orphaned", "tool-pairing"),
    (d.skipped_call, "tool-result-orphaned", "tool-pairing"),
    (d.empty_tool_id, "tool-id-empty", "tool-pairing"),
    (d.repeated_exchange, "tool-id-duplicate", "duplicates"),
    (d.repeated_result, "tool-id-duplicate", "duplicates"),
    (d.repeated_record, "record-repeated", "duplicates"),
    (d.blank_block, "blank-text-blocks", "blank-text"),
    (d.blank_prompt, "blank-text-sent", "blank-text"),
    (d.blank_in_result, "blank-text-sent", "blank-text"),
    (d.glued_record, "chain-unreadable", "salvage-lines"),
    (d.nul_run, "chain-unreadable", "salvage-lines"),
    (d.stray_bom, "chain-unreadable", "salvage-lines"),
    (d.torn_line, "unreadable-lines", "salvage-lines"),
    (d.lone_surrogate, "lone-surrogate", "lone-surrogates"),
    (d.unsigned_thinking, "thinking-unsigned", "thinking"),
    (d.cut_signature, "thinking-unsigned", "thinking"),
]
UNSAFE = [
    (d.reused_id, "tool-id-duplicate", "rename-tool-ids"),
    (d.second_result, "tool-id-duplicate", "rename-tool-ids"),
    (d.invalid_id, "tool-id-invalid", "rename-tool-ids"),
    (d.missing_parent, "parent-missing", "relink-parent"),
    (d.malformed_parent, "parent-malformed", "relink-parent"),
    (d.torn_parent, "chain-unreadable", "relink-parent"),
    (d.wide_image, "image-too-large", "stub-oversized"),
    (d.heavy_image, "image-too-large", "stub-oversized"),
    (d.many_images, "too-many-images", "stub-oversized"),
    (d.huge_line, "line-huge", "stub-oversized"),
    (d.empty_pages, "read-pages-invalid", "remove-unsupported-read-pages"),
]
STOPPING = ("tool-id-duplicate", "tool-id-empty", "tool-result", "tool-call", "chain", "parent")
COMPRESS = ("--deterministic-summary", "--dry-run")


def rows(table):
    cases = [pytest.param(*row, id=row[0].__name__) for row in table]
    return pytest.mark.parametrize(("damage", "code", "rule"), cases)


@rows(SAFE + UNSAFE)
@pytest.mark.sweep
def test_the_named_rule_mends_the_finding_and_the_result_compresses(tmp_path, damage, code, rule):
    report, output = repaired(around(damage, 8), tmp_path, "--rule", rule)

    assert found(tmp_path / "source.jsonl")[code] == rule
    assert report["match_count"] > 0 and report["remaining"] == []
    assert sum(report["fates"].values()) == report["before"]["lines"]
    # The torn record stays until `salvage-lines` is asked for.
    assert list(found(output)) == ["unreadable-lines"] * (damage is d.torn_parent)
    assert cjc("compress", output, *COMPRESS)["fates"]["summarized"]


@rows(SAFE + UNSAFE)
def test_by_default_only_the_safe_rules_apply(tmp_path, damage, code, rule):
    builder = around(damage)
    _, output = repaired(builder, tmp_path)

    if (damage, code, rule) in SAFE:
        assert found(output) == {}
    else:
        assert output.read_bytes() == builder.data()


@rows([row for row in SAFE + UNSAFE if row[1].startswith(STOPPING)])
def test_a_refusal_names_the_rule(tmp_path, damage, code, rule):
    failure = refused("compress", around(damage).write(tmp_path / "s.jsonl"), *COMPRESS)

    assert failure["rule"] == rule and f"--rule {rule}" in failure["message"]


def blank_texts(sent):
    nested = [p for b in sent.blocks if isinstance(b.get("content"), list) for p in b["content"]]
    return [b for b in sent.blocks + nested if b["type"] == "text" and not b["text"].strip()]


def images(sent):
    return json.dumps(sent.messages).count('"type": "image"')


FAULTS_IN_THE_REQUEST = [
    (d.late_result, "tool-pairing", lambda sent: "M_LATE" not in sent.text),
    (d.orphaned_answer, "tool-pairing", lambda sent: "M_SAID" not in sent.text),
    (d.repeated_exchange, "duplicates", lambda sent: "[Tool use interrupted]" in sent.text),
    (d.reused_id, "rename-tool-ids", lambda sent: "M_SECOND" not in sent.text),
    (d.invalid_id, "rename-tool-ids", lambda sent: any(":" in call for call in sent.tool_calls)),
    (d.blank_prompt, "blank-text", blank_texts),
    (d.blank_in_result, "blank-text", blank_texts),
    (
        d.glued_record,
        "salvage-lines",
        lambda s: "M_GLUED" not in s.text or "early001" not in s.text,
    ),
    (d.nul_run, "salvage-lines", lambda s: "M_GLUED" not in s.text or "early001" not in s.text),
    (d.stray_bom, "salvage-lines", lambda s: "M_GLUED" not in s.text or "early001" not in s.text),
    (d.unsigned_thinking, "thinking", lambda sent: sent.thinking_blocks),
    (d.cut_signature, "thinking", lambda sent: sent.thinking_blocks),
    (d.missing_parent, "relink-parent", lambda sent: "early001" not in sent.text),
    (d.torn_parent, "relink-parent", lambda sent: "early001" not in sent.text),
    (d.wide_image, "stub-oversized", images),
    (d.huge_line, "stub-oversized", lambda sent: sent.characters > 1 << 20),
    (d.empty_pages, "remove-unsupported-read-pages", lambda s: '"pages"' in json.dumps(s.messages)),
]


@pytest.mark.parametrize(
    ("damage", "rule", "is_faulty"),
    [pytest.param(*row, id=row[0].__name__) for row in FAULTS_IN_THE_REQUEST],
)
def test_the_clients_request_has_the_fault_before_and_not_after(tmp_path, damage, rule, is_faulty):
    builder = around(damage)
    _, output = repaired(builder, tmp_path, *rule_flags(rule))
    before, after = resume(builder.data()), resume(output)

    assert is_faulty(before)
    assert not is_faulty(after)
    assert after.tool_calls == after.tool_results
    assert all(label in after.text for label in ("early001", "early002", "late002"))
