import json
from dataclasses import asdict

import pytest

from claude_jsonl_compressor.claude.store.listing import (
    describe_session,
    list_sessions,
    session_title,
)
from tests.support.builder import Builder
from tests.transaction.cases import refused

FILLER = [{"type": "attachment", "padding": "x" * 1000}] * 200
TRIMMED = {"leafUuid": "r", "estimatedTokens": 70}


def prompt(content, **more):
    return {"type": "user", "message": {"content": content}, **more}


def reply(tokens, uuid="r", model="m", **more):
    keys = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    usage = {**dict.fromkeys(keys, tokens // 3), "output_tokens": 7}
    return {"type": "assistant", "uuid": uuid, "message": {"model": model, "usage": usage}, **more}


def boundary(*preserved, **metadata):
    metadata["preservedMessages"] = {"uuids": list(preserved)}
    return {"type": "system", "subtype": "compact_boundary", "compactMetadata": metadata}


def test_entries_are_newest_first(add, env):
    old = add("old", prompt("Fix it", cwd="/src/shop"), reply(300))
    add("new")

    entries = list_sessions(env)

    assert [entry.session_id for entry in entries] == ["new", "old"]
    assert list_sessions(env, limit=1) == entries[:1]
    assert asdict(entries[1]) == {
        "session_id": "old",
        "path": old,
        "title": "Fix it",
        "project": "/src/shop",
        "modified": "2023-11-14T22:13:20+00:00",
        "size": old.stat().st_size,
        "context_tokens": 300,
        "open": False,
        "forked_from": None,
        "context_estimated": False,
    }


def test_titles_follow_the_order_of_the_client(add):
    records = [prompt("caveat", isMeta=True), prompt("<command-name>/x"), prompt("first"), *FILLER]
    assert session_title(add("s", *records)) == "first"
    records.append({"type": "last-prompt", "lastPrompt": "last"})
    assert session_title(add("s", *records)) == "last"
    records += [{"type": "ai-title", "aiTitle": title} for title in ("early", "ai")]
    path = add("s", *records)
    assert session_title(path) == "ai"
    path.with_suffix("").mkdir()
    (path.with_suffix("") / "custom-title.json").write_text('{"customTitle":"sidecar"}')
    assert session_title(path) == "sidecar"
    assert (
        session_title(add("s", {"type": "custom-title", "customTitle": "own"}, *records)) == "own"
    )


def noted(b, words, **more):
    b.lines.append({"type": "last-prompt", "lastPrompt": words, "leafUuid": b.leaf, **more})


def rewound_after_the_note(b, work):
    b.user("kept")
    fork = work()
    b.user("DEAD")
    work()
    noted(b, "DEAD")
    b.leaf = fork
    b.user("kept")


def noted_at_the_rewind(b, work):
    b.user("kept")
    fork = work()
    b.user("DEAD")
    work()
    b.leaf = fork
    noted(b, "DEAD", explicit=True)
    b.user("kept")


def rewound_with_no_prompt_since(b, work):
    b.user("kept")
    fork = work()
    b.user("DEAD")
    b.assistant("Done")
    b.user("DEAD")
    work()
    b.leaf = fork
    noted(b, "DEAD", explicit=True)


def rewound_far_back(b, work):
    b.user("kept")
    fork = work()
    b.assistant("x" * 70_000)
    b.user("DEAD")
    b.assistant("Done")
    b.leaf = fork
    noted(b, "DEAD", explicit=True)


def rewound_and_not_answered_yet(b, work):
    rewound_after_the_note(b, work)
    b.pointer("00000000-0000-0000-0000-000000000000", explicit=True)


def first_prompt_rewound(b, work):
    b.user("DEAD")
    noted(b, "DEAD")
    work()
    b.leaf = None
    b.user("kept")
    b.assistant("x" * 70_000)


def blocked_by_a_hook(b, work):
    b.user("kept")
    work()
    b.user("kept")
    notice = "UserPromptSubmit operation blocked by hook:\nno keys\n\nOriginal prompt: DEAD"
    b.node("system", subtype="informational", content=notice)
    noted(b, "DEAD")


@pytest.mark.parametrize("length", [10, 100_000, 17_000_000])
@pytest.mark.parametrize(
    "shape",
    [
        rewound_after_the_note,
        rewound_and_not_answered_yet,
        noted_at_the_rewind,
        first_prompt_rewound,
        blocked_by_a_hook,
    ],
)
def test_a_prompt_that_was_undone_is_no_title(shape, length, tmp_path):
    b = Builder()
    shape(b, lambda: b.assistant("x" * length))
    assert session_title(b.write(tmp_path / "s.jsonl")) == "kept"


@pytest.mark.parametrize(("length", "title"), [(10, "kept"), (100_000, "kept"), (17_000_000, None)])
@pytest.mark.parametrize("shape", [rewound_with_no_prompt_since, rewound_far_back])
def test_nor_is_one_that_the_last_record_rewinds(shape, length, title, tmp_path):
    b = Builder()
    shape(b, lambda: b.assistant("x" * length))
    assert session_title(b.write(tmp_path / "s.jsonl")) == title


def test_a_session_of_commands_alone_is_named_after_the_first(add):
    text = "<command-message>x</command-message><command-name>/ship</command-name>"
    assert session_title(add("s", prompt(text))) == "/ship"


def test_a_title_is_one_printable_line(add):
    assert session_title(add("s", prompt("a\n\x1b[2Jb\ud800\u202e"))) == "a b\ufffd\ufffd"


@pytest.mark.parametrize(
    ("records", "tokens"),
    [
        ([reply(30), reply(60), prompt("next")], 60),
        ([reply(30), reply(90, isSidechain=True), reply(0, model="<synthetic>")], 30),
        ([reply(30), reply(0)], None),
        ([prompt("only")], None),
        ([prompt("a", jsonlCompressor=TRIMMED), *FILLER, reply(0)], 70),
        ([prompt("a", jsonlCompressor=TRIMMED), reply(0), reply(0, "later")], None),
        ([reply(900), boundary(postTokens=50)], 50),
        ([reply(900), boundary()], None),
        ([boundary("r", postTokens=50), reply(900)], 50),
        ([boundary("r", postTokens=50), *FILLER, reply(900)], 50),
        ([boundary(*["u" * 36] * 5000, "r", postTokens=50), *FILLER, reply(900)], 50),
        ([boundary("r", postTokens=50), reply(900), *FILLER, reply(60, "later")], 60),
        ([*FILLER, reply(60), *FILLER], 60),
    ],
)
def test_context_in_use(add, env, records, tokens):
    assert describe_session(add("s", *records), env).context_tokens == tokens


def test_damage_hides_nothing_that_is_whole(add, env):
    odd = [b"\0\xff", b"[" * 9999, b"[1]", prompt([3, {"text": 4}]), {"type": "user", "message": 1}]
    first = b"\xef\xbb\xbf" + json.dumps(prompt("title")).encode() + b"\r"
    entry = describe_session(add("s", first, *odd, reply(30), b'{"type":"assist'), env)
    assert (entry.title, entry.context_tokens) == ("title", 30)


def test_the_middle_of_a_huge_file_is_not_read(add, env):
    path = add("s", prompt("title"))
    with path.open("r+b") as file:
        file.seek(64 << 30)  # A hole: it takes no space, and could not be read into memory.
        file.write(b"\n" + json.dumps(reply(30)).encode())
    entry = describe_session(path, env)
    path.unlink()
    assert (entry.title, entry.context_tokens) == ("title", 30)


def test_a_missing_file_is_an_error_but_has_no_title(env, tmp_path):
    assert session_title(tmp_path / "gone.jsonl") is None
    with refused("io-error"):
        describe_session(tmp_path / "gone.jsonl", env)
