"""The index follows the files, and whatever happens to it costs only time."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from claude_jsonl_compressor.operations.search import search
from claude_jsonl_compressor.progress import Listener, listening
from claude_jsonl_compressor.retrieval import index, indexing
from tests.recall.test_any_sequence import STEPS, Life
from tests.search.sessions import found, index_file, index_holds, name, saying
from tests.support.cli import REPLACE, ROOT, cjc, run


def test_only_what_changed_is_read_again(home):
    session = saying(1, "quokka")
    path = home.install(session.data())
    home.install(saying(2).data())
    assert [cjc("search", "quokka")["files_read"] for _ in range(2)] == [2, 0]
    assert index_file().stat().st_mode & 0o777 == 0o600
    session.user("wombat")
    session.write(path)
    result = cjc("search", "wombat quokka")
    assert (result["files_read"], len(result["sessions"][0]["hits"])) == (1, 2)
    times = path.stat()
    path.write_bytes(session.data().replace(b"wombat", b"numbat"))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert (found("wombat"), found("numbat")) == ([], [1])


def test_a_rewind_after_indexing_takes_its_text_out_of_results_and_index(home):
    session = saying(1, "quokka")
    fork = session.leaf
    session.turn("zanzibarique")
    path = home.install(session.data())
    assert found("zanzibarique") == [1]
    assert index_holds("zanzibarique")
    session.leaf = fork
    session.turn("other")
    session.write(path)
    assert (found("zanzibarique"), found("quokka")) == ([], [1])
    assert not index_holds("zanzibarique")


def test_a_deleted_session_is_forgotten_though_its_backup_stays(home):
    session = saying(1, "zanzibarique")
    session.side("custom-title", customTitle="marsupial")
    path = home.install(session.turns(20).data())
    home.install(saying(2, "quokka").data())
    assert found("zanzibarique") == [1]
    cjc("trim", path, *REPLACE)
    assert found("zanzibarique") == [1]
    path.unlink()
    assert found("quokka", "--project", "none-such") == []
    assert not any(map(index_holds, ("zanzibarique", "marsupial", name(1))))
    assert (found("zanzibarique"), found("quokka")) == ([], [2])


def test_a_backup_that_goes_and_comes_back(home, tmp_path):
    session = saying(1, "quokka")
    session.think("zanzibarique")
    path = home.install(session.turns(20).data())
    backup = Path(cjc("trim", path, *REPLACE)["written"]["backup"])
    assert found("zanzibarique") == [1]
    backup.rename(tmp_path / "away")
    assert (found("zanzibarique"), found("quokka")) == ([], [1])
    assert [(d["code"], d["skipped"]) for d in cjc("search", "x")["damaged"]] == [
        ("source-gone", False)
    ]
    (tmp_path / "away").rename(backup)
    assert found("zanzibarique") == [1]


def test_a_file_replaced_between_indexing_and_reading_gives_no_other_text(home, monkeypatch):
    path = home.install(saying(1, "quokka alive").data())
    assert found("quokka") == [1]
    path.write_bytes(path.read_bytes().replace(b"alive", b"ghost"))
    monkeypatch.setattr(index, "_is_current", lambda *_: True)
    assert found("quokka") == []


def test_damaged_sessions_are_named_and_the_rest_is_searched(home):
    home.install(saying(1, "quokka").data())
    files = {
        2: b"\0\xff not json\n",
        3: saying(3, "quokka").data().decode().encode("utf-16"),
        4: b'{"torn\n' + saying(4, "quokka").data(),
        5: saying(5, "quokka").data() + b'{"type":"assistant","half writ',
        6: b'{"type":"summary","summary":"only a title"}\n',
    }
    for number, data in files.items():
        (home.sessions / f"{name(number)}.jsonl").write_bytes(data)
    for _ in ("read", "remembered"):
        result = cjc("search", "quokka")
        assert sorted(found("quokka")) == [1, 4, 5]
        damaged = {int(Path(d["path"]).name[:8]): d["skipped"] for d in result["damaged"]}
        assert damaged == {2: True, 3: True, 4: False}
    assert f"skipped {home.sessions / name(2)}.jsonl: it could not be" in run("search", "x").out


@pytest.mark.parametrize(
    "harm",
    [
        b"",
        b"not a database" * 999,
        "cut",
        "PRAGMA user_version = 999",
        "DROP TABLE uses",
        "UPDATE uses SET places = x'00'",
        "UPDATE sessions SET facts = '[1]'",
        "UPDATE words_data SET block = x'ffffffff' WHERE id > 10",
    ],
    ids=lambda harm: str(harm)[:24],
)
def test_a_damaged_index_is_rebuilt(home, harm):
    home.install(saying(1, "quokka").data())
    assert found("quokka") == [1]
    if harm == "cut":
        os.truncate(index_file(), 9000)
    elif isinstance(harm, bytes):
        index_file().write_bytes(harm)
    else:
        with closing(sqlite3.connect(index_file())) as db, db:
            db.execute(harm)
    assert found("quokka") == [1]
    assert cjc("search", "quokka")["files_read"] == 0


def test_with_no_usable_cache_folder_it_still_answers(home):
    home.install(saying(1, "quokka").data())
    index_file().parent.parent.mkdir(parents=True, exist_ok=True)
    index_file().parent.write_text("in the way")
    assert found("quokka") == [1]
    assert "no saved index" in run("search", "quokka").err


@pytest.mark.slow
def test_runs_at_once_agree_and_share_the_work(home):
    for number in range(1, 41):
        home.install(saying(number, "quokka" if number == 7 else "other").turns(9).data())
    command = [sys.executable, "-m", "claude_jsonl_compressor", "search", "quokka", "--json"]
    runs = [subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) for _ in range(3)]
    results = [json.loads(each.communicate()[0]) for each in runs]
    assert [[s["session_id"] for s in r["sessions"]] for r in results] == [[name(7)]] * 3
    assert sorted(result["files_read"] for result in results) == [0, 0, 40]


def test_the_first_run_shows_progress_and_keeps_its_work_when_interrupted(home, monkeypatch):
    class Impatient(Listener):
        def advance(self, task, done, total):
            if done > total / 2:
                raise KeyboardInterrupt

    for number in range(1, 6):
        home.install(saying(number, "quokka").data())
    monkeypatch.setattr(indexing, "_SAVE_EVERY", 1)
    with listening(Impatient()), pytest.raises(KeyboardInterrupt):
        search("quokka")
    result = search("quokka")
    assert (result.files_read, len(result.sessions)) == (2, 5)


@settings(max_examples=12)
@given(st.lists(STEPS, min_size=3, max_size=7))
def test_after_any_sequence_all_that_stands_is_found_and_nothing_rewound(home, steps):
    for path in home.sessions.glob("*"):
        if path.is_file():
            path.unlink()
    life = Life(home)
    for step in steps:
        search("anything")
        life.step(*step)
    assert not any(search(label).sessions for label in life.rewound)
    for _, label in life.standing:
        for word in (f"musing-{label}", f"out-{label}"):
            [session] = search(word).sessions
            assert word in session.hits[0].text
