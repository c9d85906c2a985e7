import pytest

from tests.support.builder import Builder


@pytest.fixture
def session():
    return Builder()


@pytest.fixture
def saved(session, tmp_path):
    """Writes the session as it stands, and gives its path."""
    return lambda: session.write(tmp_path / "session.jsonl")
