"""Only the client's package, the checker and the repair rules look inside a record's JSON.

The check guards the ways in which code can come by a parsed record, and the client's names for its
members. Our own protocols and metadata, and a provider's reply, are JSON but not records.
"""

import ast
from pathlib import Path

import pytest

import claude_jsonl_compressor

PACKAGE = Path(claude_jsonl_compressor.__file__).parent
# The summarizers read the replies of `claude -p`, which only have the shape of records.
MAY_READ = ("claude/", "checks/", "repairs/", "model_summary/summarizers.py")

RAW_LINES = {"raw", "whole_line"}
PARSERS = {"parse_line", "loads", "members", "members_along"}
RECORD_PARAMETERS = {"body", "block", "record", "part"}
CLIENT_MEMBERS = {
    "attachment",
    "compactMetadata",
    "forkedFrom",
    "isCompactSummary",
    "isMeta",
    "isSidechain",
    "logicalParentUuid",
    "parentUuid",
    "sessionId",
    "timestamp",
    "toolUseResult",
}


def parse(path):
    return ast.parse(path.read_text(encoding="utf-8"))


def takes_a_record(function):
    arguments = (a for a in function.args.args if a.arg in RECORD_PARAMETERS and a.annotation)
    return any(ast.unparse(argument.annotation) == "Json" for argument in arguments)


HELPERS = {
    node.name
    for path in (PACKAGE / "claude").rglob("*.py")
    for node in parse(path).body
    if isinstance(node, ast.FunctionDef) and takes_a_record(node)
} | {"buried_records", "tool_slots"}


def name_of(node):
    return getattr(node, "attr", None) or getattr(node, "id", "")


def reads_a_record(node):
    match node:
        case ast.ImportFrom(module=module, names=names) if "claude" in (module or "").split("."):
            imported = {alias.name for alias in names}
            return "content" in {*module.split("."), *imported} or bool(imported & HELPERS)
        case ast.Call(func=ast.Attribute(attr="body")) | ast.Attribute(attr="_body"):
            return True
        case ast.Attribute(attr="body", value=owner):
            return name_of(owner).endswith(("transcript", "source"))
        case ast.Call(func=ast.Attribute(attr="input", value=owner)):
            return name_of(owner).endswith("calls")
        case (
            ast.Call(func=ast.Attribute(attr="get"), args=[ast.Constant(value=member), *_])
            | ast.Subscript(slice=ast.Constant(value=member), ctx=ast.Load())
        ):
            return member in CLIENT_MEMBERS
        case ast.FunctionDef():
            called = {name_of(n.func) for n in ast.walk(node) if isinstance(n, ast.Call)}
            return bool(called & RAW_LINES and called & PARSERS)
    return False


def reading_lines(tree):
    return sorted({node.lineno for node in ast.walk(tree) if reads_a_record(node)})


def test_features_do_not_read_a_records_json():
    reading = {}
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).as_posix()
        if not name.startswith(MAY_READ) and (lines := reading_lines(parse(path))):
            reading[name] = lines
    assert not reading, f"Move this reading behind a typed function in claude/: {reading}"


@pytest.mark.parametrize(
    "code",
    [
        "transcript.body(record)",
        "as_object(found.body(record).get('message'))",
        "bodies = map(conversation.transcript.body, records)",
        "from ..claude.transcript.content import as_blocks",
        "from ..claude.transcript import content",
        "from ..claude.transcript.speech import speech_of",
        "def f():\n raw = transcript.raw(record)\n return as_object(json.loads(raw)).get('cwd')",
        "parsed.get('parentUuid')",
        "parsed['toolUseResult']",
        "self.calls.input(call)",
        "content._body",
    ],
)
def test_the_check_finds_each_way_to_read_a_record(code):
    assert reading_lines(ast.parse(code))


@pytest.mark.parametrize(
    "code",
    [
        "as_object(request.get('context'))",
        "as_object(error.body).get('error')",
        "sha256.update(transcript.raw(record))",
        "from ..claude.transcript.speech import Kind, speaker_of",
        "Edit(('parentUuid',), uuid)",
    ],
)
def test_the_check_allows_other_json_and_copying(code):
    assert not reading_lines(ast.parse(code))
