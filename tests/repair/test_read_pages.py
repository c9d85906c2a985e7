import json

import pytest

from claude_jsonl_compressor.cli import repair_read_pages
from tests.repair.damage import thinking
from tests.repair.running import repaired
from tests.support.builder import OTHER_SESSION, Builder
from tests.support.cli import conforming, refused, run
from tests.support.loading import codes

RULE = ("--rule", "remove-unsupported-read-pages")


def session(arguments, name="Read", end=b"\n", start=b"", **result):
    b = Builder()
    b.user('Größe 数据 🚀 "pages": ""')
    b.exchange(name, "INPUT", **result)
    b.assistant(thinking("later"), "Read it")
    return start + b.data().replace(b'"INPUT"', arguments.encode()).replace(b"\n", end)


@pytest.mark.parametrize("form", [{}, {"end": b"\r\n"}, {"start": b"\xef\xbb\xbf"}])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('{"pages":"","file_path":"/a"}', '{"file_path":"/a"}'),
        ('{"file_path":"/a","pages":"1-3","limit":1.50}', '{"file_path":"/a","limit":1.50}'),
        ('{"file_path":"/ü/数🚀","pages":null}', '{"file_path":"/ü/数🚀"}'),
        ('{ "pages" : "" ,\t"file_path" : "/a" }', '{ "file_path" : "/a" }'),
        ('{ "file_path": "/a" , "pages": [1, {"a": "]"}] }', '{ "file_path": "/a" }'),
        (r'{"file_path":"C:\\\"\u00fc\\","\u0070ages":"\""}', r'{"file_path":"C:\\\"\u00fc\\"}'),
        ('{"file_path":"/a","x":{"pages":1},"pages":2}', '{"file_path":"/a","x":{"pages":1}}'),
    ],
)
def test_exactly_that_member_goes(tmp_path, before, after, form):
    report, output = repaired(session(before, **form), tmp_path, *RULE)

    assert output.read_bytes() == session(after, **form)
    assert [match["line"] for match in report["matches"]] == [2]
    assert "thinking-stale" in codes(report)


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (session(r'{"file_path":"/a \"pages\":\"1\""}'), None),
        (session('{"file_path":"pages","options":{"pages":"1"}}'), None),
        (session('{"file_path":"/a","pages":"1"}', "read"), None),
        (session('{"file_path":"/a","pages":"1"}', "mcp__pdf__Read"), None),
        (session('{"pages":"1"}'), "read-pages-left"),
        (session('{"file_path":"/a","pages":""}', sessionId=OTHER_SESSION), "read-pages-left"),
        (
            session('{"file_path":"/a","pages":""}').replace(b"sourceToolAssistantUUID", b"x"),
            "read-pages-left",
        ),
        (
            b"".join(session('{"file_path":"/a","pages":""}').splitlines(True)[:2]),
            "read-pages-pending",
        ),
    ],
    ids=range(8),
)
def test_anything_else_is_left(tmp_path, data, code):
    report, output = repaired(data, tmp_path, *RULE)

    assert output.read_bytes() == data and report["match_count"] == 0
    assert codes(report) & {"read-pages-left", "read-pages-pending"} == {code} - {None}


def test_duplicate_keys_are_refused(tmp_path):
    path = tmp_path / "s.jsonl"
    path.write_bytes(session('{"file_path":"/a","pages":"1","pages":""}'))

    failure = refused("repair", path, *RULE, "--output", tmp_path / "out.jsonl")

    assert (failure["code"], failure["line"]) == ("duplicate-keys", 2)
    assert list(tmp_path.iterdir()) == [path]


@pytest.fixture
def mixed(tmp_path):
    b = Builder()
    start = b.user("Read them")
    b.exchange("Read", {"file_path": "/dead", "pages": ""})
    b.user("Read these", parent=start)
    for pages in ("", "1-5", " ", 3, "0", "2, 4-"):
        b.exchange("Read", {"file_path": "/a", "pages": pages})
    return b.write(tmp_path / "s.jsonl")


@pytest.mark.parametrize(
    ("flags", "invalid", "ranges"),
    [((), 3, 3), (("--only-invalid",), 3, 0), (("--scope", "all", "--expect-matches", 7), 4, 3)],
)
def test_the_program_of_its_own_scans_in_json(mixed, flags, invalid, ranges):
    done = run("--input", mixed, "--scan-only", *flags, program=repair_read_pages)

    report = conforming(json.loads(done.out), "repair")
    found = [match["code"] for match in report["matches"]]
    assert (done.status, report["operation_state"]) == (0, "dry-run")
    assert (found.count("read-pages-invalid"), found.count("read-pages-range")) == (invalid, ranges)


def test_another_number_of_matches_writes_nothing(mixed, tmp_path):
    failure = refused("repair", mixed, *RULE, "--expect-matches", 5, "--output", tmp_path / "o")

    assert (failure["code"], failure["match_count"]) == ("unexpected-matches", 6)
    assert list(tmp_path.iterdir()) == [mixed]
