"""Identical backups are one file on the disk, and never one with a session."""

import os
import shutil

from tests.backups.work import backups_under, fork, grow, recalls, restore, snapshot, start, trim
from tests.support.cli import cjc


def files(paths):
    return len({path.stat().st_ino for path in paths})


def test_forks_a_snapshot_and_a_replacement_of_one_state_share_its_bytes(home):
    session = start(home)
    content = session.read_bytes()
    forks = [fork(session) for _ in range(3)]
    snapshot(session)
    assert session.stat().st_nlink == 1
    trim(session)
    made, listed = backups_under(home.config), cjc("backups", "--all")

    assert (len(made), files(made), listed["disk_bytes"]) == (5, 1, len(content))
    assert all(backup["shares_bytes"] for backup in listed["backups"])
    assert cjc("clean")["freed_bytes"] == 0 < len(cjc("clean")["removable"])

    restore(session)
    for each in (session, *forks):
        grow(each)
    assert {path.read_bytes() for path in made} == {content}
    assert all(map(recalls, forks))


def test_the_same_length_is_not_the_same_bytes(home):
    one, other = start(home), start(home)
    assert one.stat().st_size == other.stat().st_size
    assert [snapshot(each).read_bytes() for each in (one, other)] == [
        each.read_bytes() for each in (one, other)
    ]


def test_the_link_of_a_killed_run_is_never_shared(home):
    session = start(home)
    os.link(session, f"{session}.backup")

    forked = fork(session)
    cjc("clean", "--delete")

    assert forked.with_suffix(".jsonl.backup").stat().st_nlink == 1


def test_a_replaced_file_that_is_live_under_another_name_is_never_shared(home):
    session = start(home)
    earlier = snapshot(session)
    os.link(session, session.with_stem("twin"))
    trim(session)
    assert earlier.stat().st_nlink == 1


def test_clean_joins_the_copies_that_an_earlier_release_made(home):
    original = start(home)
    copies = [snapshot(original)]
    for name in "ab":
        shutil.copy(original, original.with_stem(name))
        copies.append(shutil.copy(original, original.with_name(f"{name}.jsonl.backup")))

    cjc("clean")
    assert files(copies) == 3
    cjc("clean", "--delete")
    assert files(copies) == 1 and copies[2].read_bytes() == original.read_bytes()
