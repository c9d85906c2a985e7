"""A source is found by its length and hash, wherever it went; or recall says that it is gone."""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.builder import Builder, filler
from tests.support.cli import REPLACE, cjc, refused
from tests.trim.cases import append, continuing, whole

FIRST = filler("step001", 3000)


@pytest.fixture
def path(home):
    return home.install(Builder().turns(12).data())


def fork(path, *flags):
    return Path(cjc("trim", path, "--fork", *flags)["written"]["path"])


def grow(path, start):
    append(continuing(path, start).turns(8, f"more{start}"), path)


def test_a_fork_of_a_fork_whose_originals_the_client_deleted(path):
    first = fork(path)
    grow(first, 1000)
    second = fork(first)
    path.unlink()
    first.unlink()
    assert whole(second, "R1:L3") == FIRST
    assert cjc("recall", second, "more1000001 row")["missing_sources"] == []


def test_a_fork_without_its_backup_reads_the_original_though_it_grew(path):
    copy = fork(path)
    Path(f"{copy}.backup").unlink()
    grow(path, 1000)
    assert whole(copy, "R1:L3") == FIRST
    assert cjc("recall", copy, "more1000")["total"] == 0


def test_a_moved_folder_and_a_session_moved_alone(path, home):
    cjc("trim", path, *REPLACE)
    moved = home.sessions.rename(home.sessions.with_name("-moved")) / path.name
    assert whole(moved, "R1:L3") == FIRST
    home.sessions.mkdir()
    assert whole(moved.rename(path), "R1:L3") == FIRST


def test_a_candidate_whose_source_was_later_replaced(path, tmp_path):
    cjc("trim", path, "--output", tmp_path / "out.jsonl")
    grow(path, 1000)
    cjc("compress", path, "--deterministic-summary", *REPLACE)
    assert whole(tmp_path / "out.jsonl", "R1:L3") == FIRST


def test_a_moved_backup_folder_is_named_with_backup_dir(path, tmp_path):
    cjc("trim", path, *REPLACE, "--backup-dir", tmp_path / "a")
    assert whole(path, "L3") == FIRST
    shutil.move(tmp_path / "a", tmp_path / "b")
    assert refused("recall", path, "--anchor", "L3")["code"] == "source-gone"
    assert whole(path, "L3", "--backup-dir", tmp_path / "b") == FIRST


@pytest.mark.parametrize("fate", ["changed", "cut", "deleted", "folder", "pipe"])
def test_a_source_that_is_not_itself_gives_no_record(path, fate):
    backup = Path(cjc("trim", path, *REPLACE)["written"]["backup"])
    data = backup.read_bytes()
    backup.unlink()
    {
        "changed": lambda: backup.write_bytes(data.replace(b"step001", b"stop001")),
        "cut": lambda: backup.write_bytes(data[:-1]),
        "deleted": lambda: None,
        "folder": backup.mkdir,
        "pipe": lambda: os.mkfifo(backup),
    }[fate]()
    for asked in (["--anchor", "R1:L3"], ["passed its"]):
        assert refused("recall", path, *asked)["code"] == "source-gone"


@pytest.mark.parametrize(
    "other",
    [
        lambda data: data.replace(b"step001", b"stop001"),
        lambda data: b"\xff" * len(data),
        lambda data: b"[" * len(data),
        lambda data: b"no session\n" * len(data),
    ],
    ids=["a twin", "binary", "too deep", "text"],
)
def test_another_file_in_the_source_s_place_does_not_hide_it(path, other):
    backup = Path(cjc("trim", path, *REPLACE)["written"]["backup"])
    moved = backup.rename(f"{backup}7")
    backup.write_bytes(other(moved.read_bytes()))
    assert whole(path, "R1:L3") == FIRST


@pytest.mark.parametrize(("lost", "left"), [(1, 2), (2, 1)])
def test_one_missing_round_is_named_and_the_other_still_serves(path, lost, left):
    backups = {1: cjc("trim", path, *REPLACE)["written"]["backup"]}
    grow(path, 1000)
    backups[2] = cjc("trim", path, *REPLACE)["written"]["backup"]
    Path(backups[lost]).unlink()
    found = cjc("recall", path, "passed")
    assert [source["round"] for source in found["missing_sources"]] == [lost]
    assert {hit["anchor"][:2] for hit in found["hits"]} == {f"R{left}"}
    assert refused("recall", path, "--anchor", f"R{lost}:L3")["code"] == "source-gone"
