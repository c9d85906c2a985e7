"""The session's one process answers as a fresh run does, whatever became of the file."""

import gc
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
import weakref
from pathlib import Path
from types import SimpleNamespace

import pytest

from claude_jsonl_compressor.claude.transcript import following, reader
from claude_jsonl_compressor.claude.transcript.reader import open_transcript
from claude_jsonl_compressor.operations import running
from claude_jsonl_compressor.operations.mod import answer
from claude_jsonl_compressor.retrieval import scanning
from tests.agents.mod import using
from tests.recall.test_subagents import delegate, store
from tests.support.builder import Builder
from tests.support.cli import REPLACE, cjc
from tests.support.client import tool_call
from tests.support.headless import Headless

CHANGES = ("append", "tear", "unend", "rewind", "compact", "begin", "cut", "edit", "swap", "model")


def prompts_of(b):
    return [line for line in b.lines if "Please" in str(line.get("message"))[:50]]


def change(kind, b, path, rng):
    """Change the session, and write it. What was torn is made whole by the next change."""
    prompts = prompts_of(b)
    if kind == "rewind" and len(prompts) > 2:
        b.leaf = rng.choice(prompts[2:])["parentUuid"]
    elif kind == "cut" and len(prompts) > 2:
        del b.lines[b.lines.index(rng.choice(prompts[2:])) :]
        b.leaf = b.lines[-1]["uuid"]
    elif kind == "compact":
        b.compact("All went well")
    elif kind in ("edit", "swap"):  # The size stays the same.
        message = rng.choice(prompts)["message"]
        message["content"] = message["content"][:-4] + str(rng.randrange(1000, 9999))
    if kind not in ("edit", "swap") or rng.random() < 0.5:
        b.turn(f"step{b.count}", 6000)
    if kind == "model":
        b.lines[-1]["message"]["model"] = "claude-opus-4-6"
    data = b.data()
    if kind == "begin":  # A compaction whose summary is not written yet.
        b.compact("All went well")
        data = b"".join(b.data().splitlines(keepends=True)[:-1])
    data = data[: {"tear": -rng.randrange(2, 7000), "unend": -1}.get(kind)]
    if kind == "swap":
        path.with_suffix(".new").write_bytes(data)
        path.with_suffix(".new").replace(path)
    else:
        path.write_bytes(data)


RECALLS = (
    {"query": "please handle"},
    {"query": "failed retry limits", "tool_name": "Bash"},
    {"query": "重试"},
    {"speaker": "user"},
    {"file": "a.py"},
)


def replies(path, leaf):
    settings = {"kind": "recap", "option": "recap", "context": {"window": 200_000}}
    questions = [{"ask": "recall", "input": given} for given in RECALLS]
    questions.append({"ask": "compact", "at": 0, "rows": [[leaf, "assistant", ""]], **settings})
    return [answer(question | {"session": str(path)}) for question in questions]


@pytest.fixture
def checked_replies(monkeypatch):
    """Ask the held index and a fresh one. The sizes make a short session behave as a long one."""
    monkeypatch.setattr(running, "_LAG_SECONDS", 0)
    monkeypatch.setattr(scanning, "_SEGMENT_PASSAGES", 20)
    monkeypatch.setattr(scanning, "_COMMON_FROM", 5)

    def ask(path, leaf):
        held = replies(path, leaf)
        with monkeypatch.context() as fresh:
            fresh.setattr(running, "follower_of", lambda _: SimpleNamespace(open=open_transcript))
            assert held == replies(path, leaf)
        assert "text" in held[0]
        return held[-1]

    return ask


@pytest.mark.parametrize("seed", range(3))
def test_its_answers_equal_a_fresh_runs(seed, home, checked_replies):
    rng, b = random.Random(seed), Builder().turns(6, size=6000)
    path, answered = home.install(b.data()), 0
    for kind in rng.sample(CHANGES * 2, 2 * len(CHANGES)):
        change(kind, b, path, rng)
        answered += "text" in checked_replies(path, b.leaf)
    assert answered


def work(b, rng):
    """Add one step of the kinds that the ledger, the queue and the user's words keep track of."""
    n, name = b.count, f"/work/app/{rng.choice('ab')}.py"
    said = f"重试 {n}: never raise the retry limit"
    steps = (
        lambda: b.turn(f"step{n}", 5000),
        lambda: b.user(rng.choice(["pin: keep the limit", "unpin: the limit", said])),
        lambda: b.user("[Request interrupted by user]"),
        lambda: b.queued(said),
        lambda: [
            b.side("queue-operation", operation="enqueue", content=said),
            b.exchange(),
            b.side("queue-operation", operation="remove"),
        ],
        lambda: b.parallel("one failed", "two passed"),
        lambda: b.exchange("Read", {"file_path": name}, f"1\tlimit = {n}\n2\tretry()"),
        lambda: b.exchange("Edit", {"file_path": name, "old_string": "retry", "new_string": "go"}),
        lambda: b.exchange("Bash", {"command": "pytest"}, "Exit code 1\n1 failed", error=True),
        lambda: b.exchange("Bash", {"command": rng.choice(["pytest", f"rm {name}"])}, ""),
        lambda: b.exchange("Bash", {"command": "git commit -am x"}, f"[main abc{n:04}] Step {n}"),
        lambda: b.exchange("TodoWrite", {"todos": [{"content": f"Do {n}", "status": "pending"}]}),
    )
    rng.choice(steps)()
    b.assistant(f"That was step {n}.")


@pytest.mark.parametrize("seed", range(3))
def test_they_do_while_work_arrives_a_few_lines_at_a_time(seed, home, checked_replies):
    rng, b = random.Random(seed), Builder().turns(6, size=6000)
    path, recaps = home.install(b.data()), []
    for event in rng.sample(["work", "rewind", "compact", "trim"], counts=[16, 2, 3, 1], k=22):
        written = len(b.lines)
        if event == "rewind":
            b.leaf = prompts_of(b)[-1]["parentUuid"]
            b.turn("again")
        elif event == "compact":
            b.compact(recaps[-1] if recaps else "All went well", preserve=[b.leaf])
            b.turn("after")
        elif event == "trim":
            b.turns(8, "bulky", 6000).write(path)
            cjc("trim", path, "--keep-recent", 2, *REPLACE)
            written = len((b := Builder.continuing(path)).lines)
        work(b, rng)
        for end in sorted({rng.randint(written + 1, len(b.lines)), len(b.lines)}):
            path.write_bytes(b"".join(b.data().splitlines(keepends=True)[:end]))
            messages = (line["uuid"] for line in reversed(b.lines[:end]) if "message" in line)
            if text := checked_replies(path, next(messages)).get("text"):
                recaps.append(text)
    assert len(recaps) > 15


@pytest.mark.parametrize("ending", [b"", b"\n", b"glued\n"])
def test_they_do_when_a_last_line_with_no_end_changes(ending, home, checked_replies):
    b = Builder().turns(6, size=6000)
    b.user("Please handle the walrus")
    path = home.install(b.data()[:-1])
    checked_replies(path, b.leaf)
    path.write_bytes(b.data()[:-1].replace(b"walrus", b"heron!") + ending)
    checked_replies(path, b.leaf)


def test_only_what_was_appended_is_parsed(tmp_path, monkeypatch):
    b, parsed, parse = Builder().turns(5), [], reader.parse_line
    follower = following.Follower(path := b.write(tmp_path / "session.jsonl"))
    with follower.open(path):
        b.turns(1, "more").write(path)
    monkeypatch.setattr(reader, "parse_line", lambda raw, n=0: parsed.append(n) or parse(raw, n))
    with follower.open(path):
        assert list(filter(None, parsed)) == [21, 22, 23, 24]


def test_the_index_of_a_replaced_file_is_freed_without_the_collector(home):
    """The worker freezes what it keeps, so a cycle among that would never be collected."""
    b = Builder().turns(6)
    for _ in range(2):
        b.compact("All went well")
        b.turns(6, f"after{b.count}")
    path = home.install(b.data())
    replies(path, b.leaf)
    with following.follower_of(path).open(path, shortcut=reader.FOR_READING) as transcript:
        memo = weakref.ref(transcript.memo)
    del transcript
    gc.collect()
    gc.freeze()
    try:
        path.write_bytes(b.data().replace(b"step001", b"step-one"))
        replies(path, b.leaf)
        gc.collect()
        assert memo() is None
    finally:
        gc.unfreeze()


def test_what_it_keeps_of_subagents_has_a_limit(home, monkeypatch):
    monkeypatch.setattr(following, "_MOST_SUBAGENT_BYTES", 400_000)
    b = Builder().turns(2)
    for number in range(20):
        own = Builder(start=1000 * (number + 1)).turns(10, "heron", 20_000)
        store(home, f"a{number:06}", delegate(b, f"a{number:06}", "survey", "Done."), own)
    question = {"ask": "recall", "input": {"query": "heron"}}
    answer(question | {"session": str(home.install(Builder().turns(2).data()))})  # For the imports.
    tracemalloc.start()
    try:
        found = answer(question | {"session": str(home.install(b.data()))})
        gc.collect()
        kept = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert "a000019/" in found["text"] and kept < 1_500_000


def test_it_ends_when_idle():
    program = (
        "import sys; from claude_jsonl_compressor.operations import worker;"
        "worker._IDLE_SECONDS = 0.1; list(worker.answers(sys.stdin.buffer))"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as process:
        assert process.wait(60) == 0


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_one_process_serves_the_client_comes_back_and_dies_with_it(plugin, home):
    session = home.install(Builder().turns(6).data())
    python, started = home.path / "python", home.path / "started"
    note = f'[ "$3" = --mod ] && echo $$ >> "{started}"'
    python.write_text(f'#!{shutil.which("sh")}\n{note}\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)

    def recall_at_once(client):
        calls = [tool_call("mcp__jsonl-compressor__recall", anchor=f"L{n}") for n in (1, 5, 9)]
        results = client.say("look", calls, "done")[-1].messages
        blocks = [b for m in results if isinstance(m["content"], list) for b in m["content"]]
        said = {block.get("tool_use_id"): json.dumps(block) for block in blocks}
        for number, call in enumerate(calls, 1):
            assert f"handle step00{number}" in said[call["id"]]
        return [int(pid) for pid in started.read_text().split()]

    env = {"CJC_PYTHON": str(python)}
    with Headless(home, *using(plugin), resume=session.stem, env=env) as client:
        (first,) = recall_at_once(client)
        assert recall_at_once(client) == [first]
        os.kill(first, signal.SIGKILL)
        _, second = recall_at_once(client)
        assert is_running(second)
        client.process.kill()
        deadline = time.monotonic() + 30
        while is_running(second):
            assert time.monotonic() < deadline
            time.sleep(0.05)
