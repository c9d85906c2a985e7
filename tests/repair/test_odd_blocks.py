"""Seeded junk in any member of any block: no crash, and the cure leaves nothing for a rule."""

import copy
import random

import pytest

from claude_jsonl_compressor.repairs import (
    Repairs,
    all_findings,
    find_cure,
    plan_repair,
    rules_named,
)
from tests.repair import damage as d
from tests.repair import rejected as r
from tests.repair.test_properties import mended
from tests.support.builder import Builder
from tests.support.loading import loaded

SEEDS = 300
JUNK = [
    None,
    "",
    " ",
    "x",
    7,
    True,
    [],
    {},
    ["x"],
    [{}],
    [None],
    {"type": []},
    [d.text("")],
    d.image(),
]
NAMES = ["type", "text", "id", "name", "input", "content", "is_error", "source", "data", "extra"]


def holders(value):
    if isinstance(value, dict | list):
        yield value
        for inner in value.values() if isinstance(value, dict) else value:
            yield from holders(inner)


def junked(seed):
    rng, b = random.Random(seed), Builder()
    b.user([d.text("Look"), d.image()])
    b.assistant(d.thinking("Hm"), "Seen")
    r.returning(b, [d.text("ok"), d.image()])
    r.returning(b, [d.text("failed")], error=True)
    r.served(b, "web_search", [])
    b.queued([d.text("Meanwhile"), d.image()])
    contents = [
        x["message"]["content"] if "message" in x else x["attachment"]["prompt"] for x in b.lines
    ]
    for _ in range(rng.randint(1, 3)):
        holder, junk = rng.choice(list(holders(contents))[1:]), copy.deepcopy(rng.choice(JUNK))
        if isinstance(holder, list):
            holder.append(junk)
        elif holder and rng.random() < 0.3:
            del holder[rng.choice(list(holder))]
        else:
            holder[rng.choice([*holder, *holder, rng.choice(NAMES)])] = junk
    if rng.random() < 0.3:
        r.api_error(b)
    return b.data()


@pytest.mark.sweep
def test_the_cure_mends_any_junk_and_comes_to_rest():
    cured = 0
    for seed in range(SEEDS):
        source = loaded(data := junked(seed))
        if cure := find_cure(source, all_findings(source))[0]:
            options = Repairs(rules=tuple(cure.rules))
            output = mended(data, options)[2]
            cured += 1

            assert rules_named(all_findings(output)) == set(), seed
            assert plan_repair(output, options).matches == [], seed
    assert cured > SEEDS // 2
