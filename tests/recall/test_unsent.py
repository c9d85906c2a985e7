"""A prompt that a hook blocked never reached the model, and is treated like rewound text."""

import json
import os

import pytest

from tests.support.builder import Builder
from tests.support.cli import cjc, records, refused, run
from tests.support.client import MockApi, Script, converse, resume

KEY = "KEY-7731"
QUOTED = f"UserPromptSubmit operation blocked by hook:\nno\n\nOriginal prompt: Deploy with {KEY}"
NOTICES = {
    "old client": {"content": QUOTED},
    "quoted by the reason": {"content": f"{KEY}?", "promptHookNotice": {"kind": "blocked"}},
}
GUARD = """case "$(cat)" in
*KEY-1*) echo no >&2; exit 2;;
*KEY-2*) echo '{"decision":"block","reason":"no"}';;
*HALT*) echo '{"continue":false}';;
esac"""


def assert_never_shown(session, folder, secret):
    recap = ("--deterministic-summary", "--output", folder / "compressed.jsonl")
    commands = [
        ("recall", session, "Deploy with"),
        ("recall", session, "--speaker", "system", "--limit", 50),
        ("search", "Deploy with", "--show-secrets"),
        ("recap", session, "--show-secrets"),
        ("inspect", session, "--show-secrets"),
        ("list", "--show-secrets"),
        ("pack", session, "--output", folder / "pack.md"),
        ("trim", session, "--output", folder / "trimmed.jsonl"),
        ("compress", session, *recap),
    ]
    for command in commands:
        assert secret not in str(cjc(*command)), command
    for line in range(1, len(records(session)) + 1):
        for flags in (["--raw"], ["--around", 3]):
            assert secret not in run("recall", session, "--anchor", f"L{line}", *flags).out
    for file in folder.iterdir():
        assert secret not in file.read_text("utf-8"), file


@pytest.mark.parametrize("notice", NOTICES.values(), ids=NOTICES)
def test_a_blocked_prompt_is_shown_nowhere(home, tmp_path, notice):
    built = Builder()
    first = built.node("system", subtype="informational", **notice)
    for label in ("early", "late"):
        built.turns(10, label, 8000).node("system", subtype="informational", **notice)
    built.pointer()
    session = home.install(built.data())
    (folder := tmp_path / "out").mkdir()

    assert_never_shown(session, folder, KEY)
    anchor = f"L{built.line_of(first)}"
    assert refused("recall", session, "--anchor", anchor)["code"] == "anchor-not-live"


def test_a_message_that_was_queued_and_then_blocked_is_not_taken_for_delivered(home):
    built = Builder().turns(1)
    built.user("Start the work")
    for text in (f"Deploy with {KEY}", "Deploy with care"):
        built.side("queue-operation", operation="enqueue", content=text)
    built.exchange()
    for _ in range(2):
        built.side("queue-operation", operation="remove")
    built.node("system", subtype="informational", content=QUOTED)
    built.assistant("Done")

    found = str(cjc("recall", home.install(built.data()), "Deploy with"))

    assert "with care" in found and KEY not in found


@pytest.mark.skipif(os.name == "nt", reason="the hook is a shell script")
def test_what_the_real_client_blocked_is_shown_nowhere(home, tmp_path):
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": GUARD}]}]}
    prompts = ["Deploy with KEY-1", "Hello", "Deploy with KEY-2", "HALT here", "Go on", "KEY-1"]
    with MockApi(Script("Hi", "Done")) as api:
        converse(home, api, prompts, "--settings", json.dumps({"hooks": hooks}))
    [session] = home.sessions.glob("*.jsonl")
    assert "KEY-2" in session.read_text("utf-8")

    cjc("trim", session, "--keep-recent", 0, "--output", trimmed := tmp_path / "trimmed.jsonl")

    assert "KEY-" not in trimmed.read_text("utf-8")
    assert "KEY-" not in str([cjc("recall", session, "Deploy"), cjc("recap", session), cjc("list")])
    # A hook that only stops the turn leaves the prompt in the conversation.
    assert "HALT here" in resume(trimmed).text
    assert "HALT here" in cjc("recap", session)["text"]
