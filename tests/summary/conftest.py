import pytest

from tests.support.cli import EXAMPLE, EXAMPLE_SUMMARY, cjc, refused, tree


@pytest.fixture
def example():
    return EXAMPLE_SUMMARY.read_text()


@pytest.fixture
def accepts(tmp_path):
    def check(text, *flags, session=EXAMPLE):
        path = tmp_path / "summary.md"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return cjc("check-summary", session, "--model-summary", path, *flags)

    return check


@pytest.fixture
def faults(tmp_path):
    """The faults for which `compress` refuses a summary, having written nothing."""

    def check(text, *flags, session=EXAMPLE):
        path = tmp_path / "summary.md"
        path.write_text(text)
        before = tree(tmp_path)
        failure = refused(
            "compress",
            session,
            "--model-summary",
            path,
            "--output",
            tmp_path / "o" / "s.jsonl",
            *flags,
        )
        assert failure["code"] == "summary-invalid" and tree(tmp_path) == before
        assert all(fault["fix"] and fault["line"] > 0 for fault in failure["faults"])
        return failure["faults"]

    return check
