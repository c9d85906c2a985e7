import re
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.isolation import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
RUNTIME = PYPROJECT["project"]["dependencies"]
EXTRAS = PYPROJECT["project"]["optional-dependencies"]
LAUNCHED = {name: RUNTIME + extra for name, extra in EXTRAS.items()}
EVERYTHING = [each for group in LAUNCHED.values() for each in group]
WANTED = LAUNCHED | {"dev": EVERYTHING + PYPROJECT["dependency-groups"]["dev"]}


def pins(lock):
    lines = (ROOT / "requirements" / f"{lock}.txt").read_text().splitlines()
    matches = [re.fullmatch(r"([a-z0-9-]+)==([\w.]+)( ; .*)?", line) for line in lines]
    assert all(matches), "a lock holds pins and markers only: no host, path or option"
    applying = (m for m in matches if not m[3] or Requirement(m[0]).marker.evaluate())
    return {match[1]: match[2] for match in applying}


@pytest.mark.parametrize("lock", WANTED)
def test_a_lock_is_complete_and_holds_the_tested_versions(lock):
    pinned = pins(lock)
    assert pinned.items() <= pins("dev").items()
    indirect = [each for name in pinned for each in metadata.requires(name) or []]
    for wanted in map(Requirement, WANTED[lock] + indirect):
        if not wanted.marker or wanted.marker.evaluate({"extra": ""}):
            version = pinned.get(canonicalize_name(wanted.name))
            assert version and version in wanted.specifier, f"{wanted}: run requirements/update"


def test_the_launcher_can_read_every_requirement():
    bound = r"(>=|<|==)[\d.]+"
    assert [each for each in EVERYTHING if not re.fullmatch(rf"[\w.-]+(,?{bound})*", each)] == []
