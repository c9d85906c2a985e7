"""What follows from the model that wrote a session."""

import base64
import io
import struct

import pytest

from claude_jsonl_compressor.claude.transcript.reader import read_transcript
from tests.support.builder import Builder
from tests.support.cli import cjc


def written_by(model, session=None):
    session = session or Builder().turns(3)
    for record in session.lines:
        if record["type"] == "assistant":
            record["message"]["model"] = model
    return session


def model_in(session):
    return read_transcript(io.BytesIO(session.data())).model


@pytest.mark.parametrize(
    ("name", "window", "retired"),
    [
        ("claude-opus-5-6", 1_000_000, False),
        ("claude-opus-4-7", 1_000_000, False),
        ("us.anthropic.claude-opus-4-8-v1:0", 1_000_000, False),
        ("example/other-model", 1_000_000, False),
        ("claude-opus-4-6[1m]", 1_000_000, False),
        ("claude-opus-4-6", 200_000, False),
        ("claude-haiku-4-5@20251001", 200_000, False),
        ("claude-opus-4-5-20251101", 200_000, False),
        ("claude-sonnet-4-5-20250929", 200_000, True),
        ("claude-sonnet-4-20250514", 200_000, True),
        ("claude-3-7-sonnet-20250219", 200_000, True),
    ],
)
def test_the_table(name, window, retired):
    model = model_in(written_by(name))
    assert (model.name, model.window, model.retired) == (name, window, retired)
    assert model.most_images == (100 if window == 200_000 else 600)
    assert model.image_bytes == (5 << 20 if name.startswith("us.") else 10 << 20)


def side_record(session):
    session.side("api-request-blob", message={"model": "x", "role": "assistant"}, a="x" * 1_100_000)


def many_side_records(session):
    for _ in range(300):
        session.side("queue-operation", content="x" * 5000)


def long_subagent(session):
    leaf = session.leaf
    session.assistant("x" * 1_100_000, isSidechain=True, parent=None)
    session.leaf = leaf


def torn_line(session):
    session.add(
        b'{"type":"assistant","message":{"model":"claude-opus-5-6","a":"' + b"x" * 1_100_000
    )


@pytest.mark.parametrize("ending", [side_record, many_side_records, long_subagent, torn_line])
def test_nothing_after_the_last_reply_hides_the_model(tmp_path, ending):
    session = written_by("claude-opus-4-6")
    before = cjc("trim", session.write(tmp_path / "a.jsonl"), "--dry-run", "--keep-recent", 0)
    ending(session)
    assert model_in(session).name == "claude-opus-4-6"
    after = cjc("trim", session.write(tmp_path / "b.jsonl"), "--dry-run", "--keep-recent", 0)
    assert after["before"]["estimated_tokens"] == before["before"]["estimated_tokens"]


@pytest.mark.parametrize("size", [1, 65_000, 65_536, 200_000])
def test_a_reply_of_any_length_on_the_first_line_names_the_model(size):
    session = Builder()
    session.assistant("x" * size)
    assert model_in(written_by("claude-haiku-4-5", session)).name == "claude-haiku-4-5"


@pytest.mark.parametrize(
    ("name", "side", "tokens"),
    [
        ("claude-opus-4-6", 3000, 1600),
        ("claude-opus-5-6", 3000, 4784),
        ("claude-opus-5-6", 300, 121),
    ],
)
def test_an_image_costs_what_the_model_charges(name, side, tokens):
    head = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", side, side)
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(head).decode()}
    session = Builder()
    session.user([{"type": "image", "source": source}])
    session.assistant("A square.")
    transcript = read_transcript(io.BytesIO(written_by(name, session).data()))
    assert transcript.records[0].tokens == tokens
