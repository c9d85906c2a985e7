"""What no request can take goes, however recent it is."""

import pytest

from tests.repair.rejected import heavy_image
from tests.support.builder import Builder
from tests.support.cli import cjc


@pytest.mark.parametrize("flags", [[], ["--target-estimated-tokens", 30_000]])
def test_an_image_over_the_limit_is_not_spared(tmp_path, flags):
    session = Builder().turns(30)
    heavy_image(session)
    source, output = session.write(tmp_path / "in.jsonl"), tmp_path / "out.jsonl"
    assert cjc("validate", source)["warnings"]

    cjc("trim", source, "--output", output, *flags)

    assert cjc("validate", output)["warnings"] == 0
    assert output.stat().st_size < 200_000
