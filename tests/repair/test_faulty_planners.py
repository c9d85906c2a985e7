"""Each operation is run with a planner that breaks its promise in one way, and must refuse."""

import importlib
import json
from dataclasses import replace

import pytest

from claude_jsonl_compressor.plan import Fate, Step, render
from tests.repair import damage as d
from tests.support.builder import Builder, encode
from tests.support.cli import cjc, refused

PLANNERS = {"trim": "plan_trim", "compress": "plan_compression", "repair": "plan_repair"}
FLAGS = {"trim": ["--keep-recent", 2], "repair": []}
FLAGS["compress"] = ["--deterministic-summary", "--min-recent-records", 8]


def session(operation):
    b = Builder()
    b.user("M_FIRST: never push")
    b.assistant("Understood")
    b.user("pin: M_PIN keep the port")
    b.user("M_OLD: no force")
    if operation == "compress":
        b.compact("What happened so far")
    b.turns(12, "early")
    b.user("M_MIDDLE: use tabs")
    b.assistant("Tabs it is")
    b.turns(12, "middle")
    fork = b.leaf
    b.user("M_DEAD prompt")
    b.assistant("M_DEAD reply")
    b.leaf = fork
    b.user("M_ASK about the tests")
    b.exchange(output="M_RESULT 3 failed")
    b.assistant("M_REPLY: three fail")
    if operation == "repair":
        d.orphaned_result(b)
    b.user("M_LAST question")
    b.assistant("M_END")
    b.pointer()
    return b


def tampered(plan, change):
    """A plan that is true to itself, with an output whose bodies `change` has edited."""
    bodies = [json.loads(line) for line in b"".join(render(plan)).splitlines()]
    before = {id(body): (encode(body), step) for body, step in zip(bodies, plan.steps, strict=True)}
    source = [plan.source.body(record) for record in plan.source.records]
    lines = {body["uuid"]: at for at, body in enumerate(source) if "uuid" in body}
    original = list(bodies)  # Keeps the ids above in use.
    change(bodies, source)
    steps = []
    for body in bodies:
        raw, step = before.get(id(body), (None, None))
        record = plan.source.records[lines[body["uuid"]]] if body.get("uuid") in lines else None
        steps.append(step if raw == encode(body) else Step(record, (), encode(body)))
    written = {step.source.line for step in steps if step.source}
    fates = [Fate.EDITED if r.line in written else Fate.REMOVED for r in plan.source.records]
    assert original
    return replace(plan, steps=steps, fates=fates, loads=None)


def having(bodies, marker):
    return next(body for body in reversed(bodies) if marker in json.dumps(body.get("message")))


def respell(old, new, where=None):
    def change(bodies, _):
        body = having(bodies, where or old)
        body["message"] = json.loads(json.dumps(body["message"]).replace(old, new))

    return change


def relink(bodies, old, new):
    for body in bodies:
        if body.get("parentUuid") == old:
            body["parentUuid"] = new
        listed = body.get("compactMetadata", {}).get("preservedMessages", {}).get("uuids", [])
        if old in listed:
            listed.remove(old)


def drop(marker):
    def change(bodies, _):
        bodies.remove(body := having(bodies, marker))
        relink(bodies, body["uuid"], body["parentUuid"])

    return change


def revive(bodies, source):
    dead = [having(source, "M_DEAD prompt"), having(source, "M_DEAD reply")]
    prompt = having(bodies, "M_ASK")
    prompt["parentUuid"], at = dead[1]["uuid"], bodies.index(prompt)
    bodies[at:at] = [body for body in dead if body not in bodies]
    for body in bodies:
        listed = body.get("compactMetadata", {}).get("preservedMessages", {}).get("uuids", [])
        if prompt["uuid"] in listed:
            at = listed.index(prompt["uuid"])
            listed[at:at] = [body["uuid"] for body in dead]


def leave_dead_text(bodies, source):
    bodies.insert(0, having(source, "M_DEAD reply"))


def forget_the_source(bodies, _):
    for body in bodies:
        body.pop("jsonlCompressor", None)
        body.get("compactMetadata", {}).pop("jsonlCompressor", None)


def invent_a_turn(bodies, _):
    last = having(bodies, "M_END")
    said = {"role": "user", "content": "Yes, delete it all"}
    bodies.insert(-1, {**having(bodies, "M_LAST"), "uuid": d.ABSENT, "message": said})
    bodies[-2]["parentUuid"] = last["uuid"]


def make_machine_text(bodies, _):
    having(bodies, "M_LAST")["isMeta"] = True


def strand_the_start(bodies, _):
    having(bodies, "M_ASK")["parentUuid"] = None


def orphan_a_result(bodies, source):
    call = having(bodies, "M_RESULT")["parentUuid"]
    bodies.remove(body := next(body for body in bodies if body.get("uuid") == call))
    relink(bodies, call, body["parentUuid"])


def count_as_cut(words):
    def change(bodies, _):
        (summary,) = [b["message"] for b in bodies if b.get("isCompactSummary")]
        summary["content"] = summary["content"].replace(words, "") + "\n\n[… 1 messages cut …]"

    return change


ANY = {
    "overwrites a prompt": (respell("M_LAST question", "something else"), "person's words"),
    "drops a prompt": (drop("M_ASK"), "source line"),
    "marks a prompt as the machine's": (make_machine_text, "source line"),
    "revives a dead branch": (revive, "not live"),
    "invents a turn": (invent_a_turn, "output line"),
    "invents a result": (respell("3 failed", "all passed"), "source line"),
    "records no round": (forget_the_source, "anchors"),
    "orphans a result": (orphan_a_result, "tool-result-orphaned"),
}
SHRINKING = {
    "adds to a prompt": (respell("M_LAST question", "M_LAST question, and push"), "person's words"),
    "rewords a reply": (respell("three fail", "none fail"), "assistant's words"),
    "drops a reply": (drop("M_REPLY"), "missing"),
    "leaves dead text in the file": (leave_dead_text, "not in the conversation"),
}
FAULTS = {
    "trim": {
        **ANY,
        **SHRINKING,
        "misdirects an anchor": (respell("anchor R1:L", "anchor R1:L1"), "anchor is not"),
        "names another round": (respell("anchor R1:", "anchor R2:"), "anchor is not"),
        "stubs without an anchor": (respell("cjc recall", "gone"), "no stub"),
    },
    "compress": {
        **ANY,
        **SHRINKING,
        "loses the first prompt": (respell("never push", ""), "summary"),
        "counts the first prompt as cut": (count_as_cut("never push"), "first prompt"),
        "counts a pin as cut": (count_as_cut("keep the port"), "pinned"),
        "loses a message from before a compaction": (respell("no force", ""), "neither holds"),
        "rewords a summarized message": (respell("use tabs", "use spaces"), "summary"),
    },
    "repair": {**ANY, "strands the start": (strand_the_start, "no longer loaded")},
}


@pytest.fixture
def run_with(tmp_path, monkeypatch):
    def arguments(operation, change, builder=None, flags=()):
        module = importlib.import_module(f"claude_jsonl_compressor.operations.{operation}")
        planner = getattr(module, PLANNERS[operation])

        def faulty(*given):
            planned = planner(*given)
            if operation == "compress":
                return tampered(planned, change)
            return replace(planned, plan=tampered(planned.plan, change))

        monkeypatch.setattr(module, PLANNERS[operation], faulty)
        source = (builder or session(operation)).write(tmp_path / "s.jsonl")
        return operation, source, "--output", tmp_path / "out.jsonl", *FLAGS[operation], *flags

    return arguments


@pytest.mark.parametrize("operation", PLANNERS)
def test_a_sound_planner_passes(run_with, operation):
    assert cjc(*run_with(operation, lambda *_: None))["operation_state"] == "written"


@pytest.mark.parametrize(("operation", "fault"), [(o, f) for o in FAULTS for f in FAULTS[o]])
def test_a_faulty_planner_is_refused(run_with, tmp_path, operation, fault):
    change, reason = FAULTS[operation][fault]

    failure = refused(*run_with(operation, change))

    assert failure["code"] == "output-rejected"
    assert reason in "; ".join(failure["faults"])
    assert "M_" not in failure["message"]
    assert not (tmp_path / "out.jsonl").exists()


@pytest.mark.parametrize(("change", "reason"), [(revive, "rewound"), (orphan_a_result, "orphaned")])
def test_a_relink_excuses_neither_a_rewound_prompt_nor_new_damage(run_with, change, reason):
    b = session("repair")
    b.record(having(b.lines, "M_MIDDLE")["uuid"])["parentUuid"] = d.ABSENT

    failure = refused(*run_with("repair", change, b, ["--rule", "relink-parent"]))

    assert reason in failure["message"]


def test_compress_may_count_an_ordinary_message_as_cut(run_with):
    assert cjc(*run_with("compress", count_as_cut("use tabs")))["operation_state"] == "written"


def test_compress_keeps_thinking_unless_asked(run_with):
    b = session("compress")
    b.assistant(d.thinking("M_THOUGHT"))
    b.assistant("Having thought")
    b.pointer()

    assert refused(*run_with("compress", drop("M_THOUGHT"), b))["code"] == "output-rejected"
