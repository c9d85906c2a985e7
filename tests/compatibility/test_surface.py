"""A program written against a release keeps working in every later one."""

from scripts.write_surface import promised, surface


def test_nothing_promised_is_gone_and_nothing_is_public_by_accident():
    now, then = surface(), promised()

    assert then - now == set()
    assert now - then == set(), "if these are meant to be public, run scripts/write_surface.py"
