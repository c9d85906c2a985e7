"""Valid JSON of the wrong shape, anywhere in a record, gives a result or a refusal."""

import copy
import json
import random

import pytest

from claude_jsonl_compressor import CompressorError, DeterministicSummary, DryRun, compress, inspect
from claude_jsonl_compressor.operations.repair import repair
from claude_jsonl_compressor.operations.validate import validate
from claude_jsonl_compressor.repairs import Repairs, Rule
from tests.repair import damage as d
from tests.support.builder import Builder

ODD = [None, True, 0, -1.5, 10**30, "", "x", "\ud83d", [], [None], [[]], ["x"], {}, {"type": []}]
EVERYTHING = Repairs(rules=tuple(Rule), scope="all")
OPERATIONS = (
    lambda path: validate(path),
    lambda path: inspect(path),
    lambda path: compress(path, DeterministicSummary(), DryRun()),
    lambda path: repair(path, DryRun(), EVERYTHING),
)


def varied(b):
    b.snapshot(b.user([d.text("Look at this"), d.image()], origin={"kind": "human"}))
    b.assistant(d.thinking("Hmm"), "On it")
    b.exchange("TodoWrite", {"todos": [{"content": "Ship", "status": "pending"}]})
    b.exchange("Edit", {"file_path": "/a"}, toolUseResult={"filePath": "/a"})
    b.exchange("Read", {"file_path": "/a", "pages": ""}, [d.text(""), d.image()])
    b.exchange("Bash", {"command": "git commit", "run_in_background": True}, error=True)
    b.exchange("ToolSearch", {}, [{"type": "tool_reference", "tool_name": "Cron"}])
    b.exchange("Skill", {"skill": "s"}, toolUseResult={"answers": {"Q": "A"}, "annotations": {}})
    b.attachment("invoked_skills", skills=[{"name": "s", "path": "/s", "content": "Body"}])
    b.attachment("hook_success", hookEvent="SessionStart", content="Hello")
    b.queued("Also this")
    b.parallel("one", "two")
    b.side("custom-title", customTitle="Mine")
    b.assistant("\n")
    b.pointer()


def session():
    b = Builder()
    b.compact("Earlier work", [b.user("Start"), b.assistant("\n")])
    varied(b)
    b.turns(1, size=40_000)
    varied(b)
    return b.lines


def places(value):
    for key, member in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(member, dict | list):
            yield from places(member)


def mutated(seed):
    rng, lines = random.Random(seed), copy.deepcopy(session())
    # Links are mostly spared, since a broken one is refused before anything else is read.
    spared = () if seed % 4 == 0 else ("uuid", "parentUuid", "type", "id", "tool_use_id", "message")
    spots = [spot for line in lines for spot in places(line) if spot[1] not in spared]
    for holder, key in rng.sample(spots, rng.choice([2, 8, 30])):
        holder[key] = copy.deepcopy(rng.choice(ODD))
    return "".join(json.dumps(line) + "\n" for line in lines)


@pytest.mark.parametrize("operation", OPERATIONS, ids=["validate", "inspect", "compress", "repair"])
@pytest.mark.sweep
def test_no_traceback(tmp_path, operation):
    path, results = tmp_path / "s.jsonl", 0
    for seed in range(40):
        path.write_text(mutated(seed))
        try:
            json.dumps(operation(path).to_json())
            results += 1
        except CompressorError as error:
            assert error.code != "output-rejected", (seed, error)

    assert results >= 12
