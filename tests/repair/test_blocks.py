"""The shapes of blocks, server tools, images and documents: each finding, and its least change."""

import io
import json
import typing
import zlib

import pytest
from PIL import Image

from claude_jsonl_compressor.checks import media
from claude_jsonl_compressor.checks.blocks import SHAPES
from tests.repair import damage as d
from tests.repair import rejected as r
from tests.repair.running import around, found, repaired, rule_flags
from tests.support.builder import Builder
from tests.support.cli import cjc, records, refused, run
from tests.support.loading import codes

CALL = {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {"command": "ls"}}
RESULT = {"type": "tool_result", "tool_use_id": "toolu_1", "content": "ok"}
FAILED = "[Added by repair: the tool failed, and gave no message.]"


@pytest.mark.slow
def test_the_table_is_that_of_the_sdk():
    beta = pytest.importorskip("anthropic.types.beta")
    from typing import Required

    from typing_extensions import get_type_hints, is_typeddict

    theirs = {}
    for shape in (*typing.get_args(beta.BetaContentBlockParam), beta.BetaToolReferenceBlockParam):
        if is_typeddict(shape):
            hints = get_type_hints(shape, include_extras=True)
            (kind,) = typing.get_args(typing.get_args(hints.pop("type"))[0])
            required = {name for name, hint in hints.items() if typing.get_origin(hint) is Required}
            theirs[kind] = required, hints.keys() - required

    ours = {kind: (set(s.required), set(s.optional.split())) for kind, s in SHAPES.items()}
    assert ours == {kind: theirs[kind] for kind in ours}
    assert {kind for kind in theirs if kind.endswith(("tool_use", "tool_result"))} <= ours.keys()


def exchange(call=CALL, result=RESULT):
    return around(lambda b: (b.user("Run it"), b.assistant(call), b.user([result])))


def block_of(path, like):
    contents = (record.get("message", {}).get("content") for record in records(path))
    every = (block for content in contents if isinstance(content, list) for block in content)
    key = "id" if "id" in like else "tool_use_id"
    return next(block for block in every if block.get(key) == like[key])


@pytest.mark.parametrize(
    ("sound", "member", "bad", "code", "mended"),
    [
        (CALL, "name", "", "tool-name-invalid", "unnamed_tool"),
        (CALL, "name", None, "tool-name-invalid", "unnamed_tool"),
        (CALL, "name", "x" * 201, "block-tolerated", "x" * 200),
        (CALL, "input", '{"a": 1}', "block-tolerated", {"a": 1}),
        (CALL, "input", ["ls"], "block-tolerated", {"value": ["ls"]}),
        (CALL, "input", None, "block-tolerated", {}),
        (RESULT, "is_error", "yes", "block-malformed", True),
        (RESULT, "content", {"rows": 2}, "block-tolerated", '{"rows": 2}'),
        (RESULT, "content", None, "block-malformed", None),
        (RESULT, "content", [{"text": "a"}], "block-malformed", [d.text("a")]),
        (RESULT, "content", ["a\nb"], "block-malformed", [d.text("a\nb")]),
        (RESULT, "content", [{"n": 1}], "block-malformed", [d.text('{"n": 1}')]),
        (RESULT, "content", [d.text({"n": 1})], "block-malformed", [d.text('{"n": 1}')]),
        (RESULT, "content", [d.text(7)], "block-malformed", [d.text("7")]),
        ({**RESULT, "is_error": True}, "content", "", "error-result-empty", FAILED),
        ({**RESULT, "is_error": True}, "content", [], "error-result-empty", FAILED),
        ({**RESULT, "is_error": True}, "content", None, "error-result-empty", FAILED),
        ({**RESULT, "is_error": True}, "content", [d.text(" ")], "error-result-empty", FAILED),
        ({**RESULT, "is_error": True}, "content", [d.text(7)], "block-malformed", [d.text("7")]),
    ],
)
def test_a_malformed_member_alone_changes(tmp_path, sound, member, bad, code, mended):
    b = exchange(**{"call" if sound is CALL else "result": {**sound, member: bad}})

    _, output = repaired(b, tmp_path)

    assert found(tmp_path / "source.jsonl")[code] == "block-shapes"
    assert found(output) == {}
    assert {member: None} | block_of(output, sound) == {**sound, member: mended}


def test_words_in_a_block_without_a_type_come_back(tmp_path):
    _, output = repaired(around(lambda b: b.user([{"text": "M_A"}, "M_B"])), tmp_path)

    assert [d.text("M_A"), d.text("M_B")] in [
        x.get("message", {}).get("content") for x in records(output)
    ]


def test_a_stray_member_goes_only_on_request(tmp_path):
    b = exchange({**CALL, "thought_signature": "abc", "caller": {"type": "direct"}})

    assert repaired(b, tmp_path)[1].read_bytes() == b.data()
    _, output = repaired(b, tmp_path, "--rule", "drop-stray-members")
    assert block_of(output, CALL) == {**CALL, "caller": {"type": "direct"}}


def test_what_is_rare_but_sound_stays(tmp_path):
    def rare(b):
        b.user([{"type": "image", "source": {"type": "url", "url": "https://example.org/a.png"}}])
        b.assistant({"type": "hologram", "id": 7}, {**d.text("Seen"), "citations": None})
        r.returning(b, [])
        r.unknown_part(b)
        r.served(b, "web_search", [], between=lambda b: b.queued("Typed meanwhile"))
        b.user([r.document(r.pdf(100))])
        # With a tool of the client's in the same reply, the API answers in its next one.
        search = {"type": "server_tool_use", "id": "srvtoolu_x", "name": "web_search", "input": {}}
        b.assistant(search, CALL)
        b.user([RESULT])
        b.assistant({"type": "web_search_tool_result", "tool_use_id": "srvtoolu_x", "content": []})

    b = around(rare)

    assert repaired(b, tmp_path)[1].read_bytes() == b.data()
    assert found(tmp_path / "source.jsonl") == {}


def test_what_splits_a_reply_is_moved_and_nothing_goes(tmp_path):
    b = around(lambda b: r.served(b, "web_search", [], between=r.command))

    report, output = repaired(b, tmp_path)

    assert found(tmp_path / "source.jsonl") == {"server-result-apart": "tool-pairing"}
    assert found(output) == {}
    assert report["after"]["live_records"] == report["before"]["live_records"]


def test_a_split_reply_that_a_compaction_preserved_loses_only_the_pair(tmp_path):
    b = Builder().turns(1)
    r.served(b, "web_search", [], between=r.command)
    b.compact("So far", [line["uuid"] for line in b.lines[4:]])
    b.turns(1, "late")

    report, output = repaired(b, tmp_path)

    assert found(output) == {}
    assert report["after"]["live_records"] == report["before"]["live_records"] - 2


def test_citations_go_with_their_search(tmp_path):
    def cited(b):
        r.served(b, "web_search", [])
        b.lines[-1]["message"]["content"][0]["citations"] = [{"encrypted_index": "abc"}]

    _, output = repaired(around(cited), tmp_path, "--rule", "drop-server-tools")

    assert [word in output.read_text() for word in ("M_KEPT", "encrypted", "srv")] == [1, 0, 0]


def encoded(form):
    file = io.BytesIO()
    Image.effect_mandelbrot((64, 64), (-2, -1, 1, 1), 50).save(file, form)
    return file.getvalue()


@pytest.mark.parametrize("form", ["png", "jpeg", "gif", "webp"])
def test_each_format_is_told_whole_cut_and_mislabelled(tmp_path, form):
    def findings(media_type, data):
        b = around(lambda b: b.user([d.medium("image", media_type, data)]))
        return list(found(b.write(tmp_path / "s.jsonl")))

    data = encoded(form)

    assert findings(f"image/{form}", data) == []
    assert findings("image/bmp", data) == ["media-type-wrong"]
    assert findings(f"image/{form}", data[: len(data) * 3 // 4]) == ["image-unreadable"]


def test_a_vast_image_whose_size_lies_behind_a_long_header_is_unreadable(tmp_path):
    data = encoded("jpeg")
    size = data.index(b"\xff\xc0") + 5
    comments = (b"\xff\xfe\xff\xff" + b"x" * 0xFFFD) * 5
    data = data[:2] + comments + data[2:size] + b"\xea\x60" * 2 + data[size + 4 :]
    b = around(lambda b: b.user([d.medium("image", "image/jpeg", data)]))

    assert list(found(b.write(tmp_path / "s.jsonl"))) == ["image-unreadable"]


@pytest.mark.parametrize("wrap", ["data:image/png;base64,{}", "{}\n"])
def test_wrapped_base64_is_unwrapped_also_in_a_queued_message(tmp_path, wrap):
    block = d.image()
    wrapped = {**block, "source": {**block["source"], "data": wrap.format(block["source"]["data"])}}

    _, output = repaired(around(lambda b: b.queued([d.text("See"), wrapped])), tmp_path)

    assert output.read_bytes() == around(lambda b: b.queued([d.text("See"), block])).data()


def test_an_image_in_an_error_is_stubbed_and_the_error_stays_one(tmp_path):
    _, output = repaired(around(r.image_in_error), tmp_path, "--rule", "stub-rejected")

    assert found(tmp_path / "source.jsonl") == {"image-misplaced": "stub-rejected"}
    assert [w in output.read_text() for w in ("M_KEPT", '"is_error":true', '"image"')] == [1, 1, 0]


def pdf_of(*objects):
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R>>\nstartxref\n0\n%%EOF\n"


def page_bomb():
    """Ten pages, ten times over, twelve deep."""
    kids = (b"<</Type/Pages/Kids[%s]>>" % (b"%d 0 R " % (n + 1) * 10) for n in range(2, 14))
    return pdf_of(b"<</Type/Catalog/Pages 2 0 R>>", *kids, b"<</Type/Page>>")


@pytest.mark.parametrize(
    "data",
    [
        page_bomb(),
        pdf_of(b"<</Pages 2 0 R>>", b"<</Type/Pages/Kids[2 0 R]>>"),
        pdf_of(b"[" * 10**5),
    ],
    ids=["bomb", "loop", "deep"],
)
def test_a_hostile_pdf_is_unreadable(tmp_path, monkeypatch, data):
    monkeypatch.setattr(media, "_SECONDS_FOR_ALL_PDFS", 3)
    b = around(lambda b: b.user([r.document(data)]))

    assert found(b.write(tmp_path / "s.jsonl")) == {"pdf-unreadable": "stub-rejected"}


def test_no_pixel_of_an_image_is_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(Image.Image, "load", lambda _: pytest.fail("decoded"))
    head = b"IHDR" + (8000).to_bytes(4) * 2 + d.png()[24:29]
    vast = d.png()[:12] + head + zlib.crc32(head).to_bytes(4) + d.png()[33:]
    b = around(lambda b: b.user([d.medium("image", "image/png", vast), d.image(2_000_000)]))

    assert found(b.write(tmp_path / "s.jsonl")) == {"image-too-large": "stub-oversized"}


def on_model(builder, model):
    for line in builder.lines:
        if line["type"] == "assistant":
            line["message"]["model"] = model
    return builder


def severities(builder, folder):
    path = builder.write(folder / "s.jsonl")
    report = json.loads(run("validate", path, "--json").out)
    return {f["code"]: f["severity"] for f in report["findings"] if f["severity"] != "note"}


@pytest.mark.parametrize(
    ("model", "many", "heavy"),
    [
        ("claude-opus-5-6", {}, {"image-heavy": "warning"}),
        ("claude-haiku-4-5", {"too-many-images": "warning"}, {"image-heavy": "warning"}),
        ("us.anthropic.claude-opus-5-6", {}, {"image-too-large": "error"}),
    ],
)
def test_image_limits_follow_the_model(tmp_path, model, many, heavy):
    images = around(lambda b: b.user([d.image()] * 130))

    assert severities(on_model(images, model), tmp_path) == many
    assert severities(on_model(around(r.heavy_image), model), tmp_path) == {
        **heavy,
        "line-huge": "warning",
    }


@pytest.mark.slow
def test_the_oldest_documents_go_until_the_request_fits(tmp_path):
    report, output = repaired(around(r.heavy_pdfs), tmp_path, "--rule", "stub-oversized")

    assert [match["line"] for match in report["matches"]] == [12, 16]
    assert output.stat().st_size < 32_000_000


def test_text_that_no_request_can_take(tmp_path):
    b = around(lambda b: [b.exchange(output="row " * 1_000_000) for _ in range(9)])

    assert severities(b, tmp_path) == {"request-too-large": "warning"}


@pytest.mark.parametrize(
    ("model", "severity"),
    [("claude-opus-5-6", "error"), ("example/other-model", "warning"), ("<synthetic>", "warning")],
)
def test_unsigned_thinking_is_an_error_only_from_anthropics_models(tmp_path, model, severity):
    b = Builder().turns(1)
    b.user("Think")
    b.assistant(d.thinking("Hm", ""), "Yes")
    b.lines[-1]["message"]["model"] = model

    assert severities(b, tmp_path) == {"thinking-unsigned": severity}


def test_a_provider_that_restarts_its_tool_ids(tmp_path):
    b = Builder()
    for plot, number in enumerate((0, 1, 0)):
        b.user(f"Count plot {plot}")
        call = b.call("Bash", {"command": f"cat {plot}"}, f"functions.Bash:{number}")
        b.result(call, f"plot {plot} row\n" * 400)
        b.assistant("Counted")
    path = on_model(b, "example/other-model").write(tmp_path / "s.jsonl")

    assert refused("trim", path, "--dry-run")["rule"] == "rename-tool-ids"
    _, output = repaired(
        b, tmp_path, *rule_flags(*cjc("validate", path, status=1)["cure"]["rules"])
    )
    assert found(output) == {} and output.read_text().count('"tool_result"') == 3
    assert "output-unsendable" not in codes(cjc("trim", output, "--dry-run", "--keep-recent", 0))
