"""Seeded sessions with many kinds of damage at once, rewinds, and every form of line."""

import json
import random
import re

import pytest

from claude_jsonl_compressor.checks import findings_of
from claude_jsonl_compressor.checks.output import check_output
from claude_jsonl_compressor.claude.transcript.spans import members
from claude_jsonl_compressor.claude.transcript.speech import person_words
from claude_jsonl_compressor.plan import Fate, render
from claude_jsonl_compressor.repairs import Repairs, Rule, Scope, plan_repair, promise_of
from tests.repair import damage as d
from tests.repair import rejected as r
from tests.support.builder import OTHER_SESSION, SESSION, Builder
from tests.support.loading import live_text, loaded

pytestmark = pytest.mark.sweep

SAFE = [
    *(d.orphaned_result, d.orphaned_answer, d.unanswered_call, d.late_result, d.skipped_call),
    *(d.empty_tool_id, d.repeated_exchange, d.repeated_result, d.repeated_record, d.blank_block),
    *(d.blank_prompt, d.blank_in_result, d.glued_record, d.nul_run, d.torn_line),
    *(d.lone_surrogate, d.unsigned_thinking, d.cut_signature),
]
UNSAFE = [d.reused_id, d.second_result, d.invalid_id, d.wide_image, d.empty_pages]
SAFE += [r.empty_name, r.empty_error, r.untyped_part, r.wrong_media_type, r.empty_image]
SAFE += [r.orphaned_search, r.unanswered_search, r.split_search, r.advice_split_by_command]
UNSAFE += [r.stray_member, r.cut_image, r.image_in_error, r.foreign_server_id, r.gone_tool]
GAPS = [d.missing_parent, d.torn_parent]
NEEDING_NO_LEAF = tuple(rule for rule in Rule if rule is not Rule.REWRITE_POINTER)
EDITABLE = {"parentUuid", "message", "leafUuid", "explicit", "compactMetadata", "logicalParentUuid"}


def damaged(seed, kinds):
    rng, b = random.Random(seed), Builder()
    b.turn("first", 50)
    for _ in range(rng.randint(1, 9)):
        match rng.choice(["damage"] * 5 + ["rewind", "parallel", "think", "pointer", "compact"]):
            case "damage":
                rng.choice(kinds)(b)
            case "rewind":
                fork = b.leaf
                b.user("M_DEAD prompt")
                b.assistant("M_DEAD reply")
                b.leaf = fork
                b.assistant("\n") if rng.random() < 0.5 else b.user(f"M_SAID{b.count}")
            case "parallel":
                b.user(f"M_SAID{b.count}")
                b.parallel("one", "two", "three")
            case "think":
                b.user(f"M_SAID{b.count}")
                b.assistant(d.thinking("sound"), response=f"r{b.count}")
            case "pointer":
                b.pointer()
            case "compact":
                start = b.assistant("Before the compaction") and len(b.lines)
                rng.choice([d.blank_block, d.cut_signature, d.orphaned_result])(b)
                kept = [line["uuid"] for line in b.lines[start:]]
                b.compact("What happened so far", kept)
                b.assistant("After the compaction")
    if rng.random() < 0.5:
        b.pointer()
    spaced = rng.random() < 0.3
    lines = [
        json.dumps(line).encode() if spaced and isinstance(line, dict) else raw
        for line, raw in zip(b.lines, b.data().split(b"\n"), strict=False)
    ]
    end = rng.choice([b"\n", b"\r\n"])
    return rng.choice([b"", b"\xef\xbb\xbf"]) + end.join(lines) + rng.choice([b"", end])


def mended(data, options):
    source = loaded(data)
    plan = plan_repair(source, options).plan
    output = loaded(b"".join(render(plan)))
    check_output(plan, source, output, promise_of(options))
    return source, plan, output


def said(conversation):
    body = conversation.transcript.body
    return {person_words(body(record)) for record in conversation.records} - {""}


def bytes_of(conversation):
    return conversation.transcript.file.getvalue()


def spans(raw):
    return {m.key: raw[m.start : m.end] for m in members(raw) if m.key not in EDITABLE}


CHOICES = {
    "safe": (SAFE, Repairs()),
    "all": (SAFE + UNSAFE + GAPS, Repairs(rules=NEEDING_NO_LEAF, scope=Scope.ALL)),
}


@pytest.mark.parametrize("choice", CHOICES)
@pytest.mark.parametrize("first_seed", range(0, 200, 100))
def test_one_run_mends_everything_and_harms_nothing(choice, first_seed):
    kinds, options = CHOICES[choice]
    for seed in range(first_seed, first_seed + 100):
        data = damaged(seed, kinds)
        source, plan, output = mended(data, options)

        left = {f.code for f in findings_of(output) if f.severity != "note"}
        # Where the leaf itself was torn, only the user can choose another.
        assert left <= ({"pointer-dangling"} if choice == "all" else set()), seed
        assert bytes_of(mended(bytes_of(output), options)[2]) == bytes_of(output), seed
        assert "M_DEAD" not in live_text(output), seed
        words = "\n".join(said(output))
        assert all(w.removesuffix("[image]") in words for w in said(source)), seed
        assert_other_bytes_stay(plan, source.transcript, output.transcript)


def assert_other_bytes_stay(plan, source, output):
    for step, record in zip(plan.steps, output.records, strict=True):
        if step.source is None or not step.source.type:
            continue
        old, new = source.whole_line(step.source), output.whole_line(record)
        if plan.fates[step.source.line - 1] is Fate.KEPT:
            assert new.removeprefix(b"\xef\xbb\xbf").startswith(old.removeprefix(b"\xef\xbb\xbf"))
        else:
            assert spans(source.raw(step.source)) == spans(output.raw(record))
    ends = [set(re.findall(rb"\r?\n", t.file.getvalue())) for t in (source, output)]
    assert ends[0] == ends[1]
    assert source.file.getvalue()[:3] == output.file.getvalue()[:3]


@pytest.mark.parametrize("rule", NEEDING_NO_LEAF)
def test_each_rule_alone_makes_no_new_fault_and_comes_to_rest(rule):
    for seed in range(60):
        options = Repairs(rules=(rule,))
        _, _, output = mended(damaged(seed, SAFE + UNSAFE + GAPS), options)

        assert plan_repair(output, options).matches == [], seed
        assert "M_DEAD" not in live_text(output), seed


def with_other_id_near_the_end(data, seed):
    rng, lines = random.Random(seed), data.split(b"\n")
    start = len(lines) - rng.randint(1, min(6, len(lines)))
    stop = len(lines) if rng.random() < 0.5 else rng.randint(start, len(lines))
    ids = SESSION.encode(), OTHER_SESSION.encode()
    lines[start:stop] = [line.replace(*ids) for line in lines[start:stop]]
    return b"\n".join(lines)


@pytest.mark.parametrize("choice", CHOICES)
def test_a_change_of_session_id_stops_no_repair(choice):
    kinds, options = CHOICES[choice]
    # In the last, a parallel result under the other id is written after the leaf.
    for seed in (*range(200), 2229):
        source, _, output = mended(with_other_id_near_the_end(damaged(seed, kinds), seed), options)

        assert "M_DEAD" not in live_text(output), seed
        words = "\n".join(said(output))
        assert all(w.removesuffix("[image]") in words for w in said(source)), seed
