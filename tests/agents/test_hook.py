"""After the client's own compaction, the user's words go back to the model."""

import json
import subprocess
import sys

import pytest

from tests.support.builder import Builder, filler
from tests.support.cli import REPLACE, ROOT, cjc, tree
from tests.support.client import MockApi, continue_session
from tests.support.terminal import Terminal

RULE = "Never touch the billing export.\n绝对不要"
HOOK = [sys.executable, ROOT / "bin" / "claude-jsonl-compressor", "hook"]


def with_a_rule_and_a_rewind():
    b = Builder()
    b.user(RULE)
    fork = b.assistant("Understood")
    b.turn("REWOUND")
    b.leaf = fork
    return b.turns(10)


def hook(data):
    done = subprocess.run(HOOK, input=data, capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout and json.loads(done.stdout)["hookSpecificOutput"]["additionalContext"]


def event(path, source="compact"):
    return json.dumps(
        {"hook_event_name": "SessionStart", "source": source, "transcript_path": str(path)}
    ).encode()


def test_manual_compactions_after_one_of_ours(hooks_only, home):
    session = home.install(with_a_rule_and_a_rewind().data())
    cjc("compress", session, "--deterministic-summary", *REPLACE)

    for number in range(2):
        continue_session(home, session.stem, f"also rule {number}")
        continue_session(home, session.stem, "/compact", "A forgetful summary", hooks_only)
        sent = continue_session(home, session.stem, "go on", args=hooks_only).text
        assert "A forgetful summary" in sent and sent.count(RULE) == 1
        assert "also rule 0" in sent and "REWOUND" not in sent


@pytest.mark.parametrize("with_plugin", [True, False])
def test_an_automatic_compaction(with_plugin, hooks_only, home):
    b = with_a_rule_and_a_rewind()
    b.assistant("nearly full", context=990_000)
    session = home.install(b.data())

    sent = continue_session(
        home, session.stem, "go on", "A forgetful summary", hooks_only * with_plugin
    )

    assert sent.compacted_first
    assert ("Never touch the billing" in json.dumps(sent.requests[-1]["messages"])) == with_plugin
    later = continue_session(home, session.stem, "more", args=hooks_only * with_plugin)
    assert later.text.count(RULE) == with_plugin


def test_a_rewind_straight_before_the_compaction(hooks_only, home):
    with (
        MockApi("A forgetful summary") as api,
        Terminal(home, api, *hooks_only) as terminal,
    ):
        for prompt in ("first rule", "second rule", "REWOUND wish"):
            terminal.send(prompt)
        terminal.rewind("REWOUND wish")
        terminal.submit("/compact")
        terminal.wait_for("Compacted")
        terminal.send("go on")

    sent = json.dumps(api.conversation_requests[-1]["messages"])
    assert "first rule" in sent and "REWOUND" not in sent


def test_it_is_bounded_writes_nothing_and_its_anchors_recall(home):
    b = with_a_rule_and_a_rewind().turns(400, "many", size=10)
    paste = filler("🚀", 40_000)
    line = b.line_of(b.user(paste))
    b.compact("A forgetful summary")
    session = home.install(b.data())
    before = tree(home.path)

    words = hook(event(session))

    assert tree(home.path) == before
    assert len(words.encode("utf-16-le")) < 20_000
    assert RULE in words and "many400" in words and "messages cut" in words
    assert f"recall R1:L{line} " in words
    assert cjc("recall", session, "--anchor", f"R1:L{line}")["hits"][0]["text"] in paste


def test_it_never_fails(tmp_path):
    (tmp_path / "junk").write_bytes(b"\xff\xfe junk")
    session = Builder().turns(1).write(tmp_path / "s.jsonl")

    for data in (
        b"",
        b"[]",
        event(tmp_path / "gone"),
        event(tmp_path / "junk"),
        event(session, "resume"),
    ):
        assert not hook(data)


def test_it_never_stalls():
    with subprocess.Popen(HOOK, stdin=subprocess.PIPE) as process:
        assert process.wait(timeout=60) == 0
