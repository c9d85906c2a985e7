"""Files as people save them give the same conversation, or a refusal that names the cause."""

import gzip
import json

import pytest

from tests.support.builder import Builder
from tests.support.cli import cjc, records, refused

SESSION = Builder().turns(20, "größe 数\u2028")
DATA = SESSION.data()
COMMANDS = [("inspect",), ("validate",), ("compress", "--deterministic-summary", "--dry-run")]
SAME = {
    "bom": b"\xef\xbb\xbf" + DATA,
    "crlf": DATA.replace(b"\n", b"\r\n"),
    "blank-lines": b"\n" + DATA.replace(b"\n", b"\n \t\r\n\n"),
    "no-final-newline": DATA[:-1],
    "spaces": "".join(f"  {json.dumps(line)} \n" for line in SESSION.lines).encode(),
    "sorted-keys": "".join(json.dumps(x, sort_keys=True) + "\n" for x in SESSION.lines).encode(),
}
REFUSED = {
    "powershell": (DATA.decode().replace("\n", "\r\n").encode("utf-16"), "wrong-encoding"),
    "utf-16-without-a-mark": (DATA.decode().encode("utf-16-le"), "wrong-encoding"),
    "utf-32": (DATA.decode().encode("utf-32"), "wrong-encoding"),
    "array": (json.dumps(SESSION.lines, indent=1).encode(), "not-a-session"),
    "pretty": ("\n".join(json.dumps(x, indent=1) for x in SESSION.lines).encode(), "not-a-session"),
    "gzip": (gzip.compress(DATA, mtime=0), "not-a-session"),
    "empty": (b"", "not-a-session"),
    "other-jsonl": (b'{"level":"info"}\n' * 3, "not-a-session"),
}


def outcome(folder, data):
    source, output = folder / "s.jsonl", folder / "out.jsonl"
    source.write_bytes(data)
    inspected = cjc("inspect", source)
    cjc("compress", source, "--deterministic-summary", "--output", output)
    tail = [r["message"] for r in records(output) if "message" in r and "isCompactSummary" not in r]
    size = inspected["size"]
    return inspected["leaf_uuid"], size["live_records"], size["estimated_tokens"], tail


@pytest.mark.parametrize("form", SAME)
def test_the_same_conversation(tmp_path, form):
    assert outcome(tmp_path, DATA) == outcome(tmp_path, SAME[form])
    assert cjc("repair", tmp_path / "s.jsonl", "--dry-run")["operation_state"] == "unchanged"


@pytest.mark.parametrize("form", REFUSED)
def test_a_refusal_with_its_cause(tmp_path, form):
    data, code = REFUSED[form]
    (path := tmp_path / "s.jsonl").write_bytes(data)

    assert {refused(name, path, *flags)["code"] for name, *flags in COMMANDS} == {code}
