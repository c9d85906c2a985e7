import pytest

from benchmarks.make_session import SHAPES, make_session
from tests.support.client import resume


@pytest.mark.parametrize("shape", SHAPES)
def test_a_benchmark_session_is_seeded_and_resumes(tmp_path, shape):
    first, second = tmp_path / "first.jsonl", tmp_path / "second.jsonl"
    for path in (first, second):
        make_session(path, 3.2 if shape == "compacted" else 0.3, shape)
    assert first.read_bytes() == second.read_bytes()
    sent = resume(first)
    assert ("turn 1:" in sent.text) == (shape != "compacted")
    assert " done." in sent.text and "REWOUND" not in sent.text
