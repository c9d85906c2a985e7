"""A session that the client has deleted comes back from its backups."""

import os
import shutil
import time

import pytest

from claude_jsonl_compressor import backups, restore
from tests.backups.work import fork, grow, recalls, snapshot, start, trim
from tests.support.cli import cjc, refused, tree
from tests.support.client import continue_session
from tests.support.marks import needs_client


@pytest.mark.parametrize("by", ["id", "prefix", "file name", "path", "backup"])
def test_it_comes_back_as_its_newest_backup(home, by):
    session = start(home)
    trim(session), grow(session)
    content, newest = session.read_bytes(), trim(session)
    os.utime(newest, (1e9, 1e9))
    session.unlink()
    forms = {"id": session.stem, "prefix": session.stem[:6], "file name": session.name}
    name = (forms | {"path": session, "backup": newest})[by]

    listed = cjc("backups", name)
    assert (listed["session"], listed["backups"][-1]["session"]) == (str(session), None)
    done = cjc("restore", name)

    assert (done["session"], done["was_deleted"], done["backup"]) == (str(session), True, None)
    assert session.read_bytes() == newest.read_bytes() == content and recalls(session)
    assert session.stat().st_nlink == 1
    assert session.stat().st_mtime > time.time() - 3600, "or the client would delete it again"


def test_the_api_brings_back_an_older_backup(home):
    session = start(home)
    content, first = session.read_bytes(), trim(session)
    snapshot(session)
    session.unlink()

    assert backups(session.stem).backups[0].path == first
    restore(session.stem, backup=first, confirm_session_closed=True)
    assert session.read_bytes() == content


def test_from_a_backup_folder_it_goes_to_its_directorys_project(home, tmp_path):
    session = start(home)
    content = session.read_bytes()
    trim(session, "--backup-dir", tmp_path)
    shutil.rmtree(home.sessions)
    assert refused("restore", session.stem)["code"] == "session-not-found"

    cjc("restore", session.stem, "--backup-dir", tmp_path)
    by_id = home.config / "projects" / "-work-app" / session.name
    assert by_id.read_bytes() == content
    by_id.unlink()
    cjc("restore", session, "--backup-dir", tmp_path)
    assert session.read_bytes() == content


def test_what_is_refused_writes_nothing(home, tmp_path):
    session, stranger = start(home), start(home)
    shutil.copy(snapshot(session), tmp_path)
    session.unlink()
    before = tree(home.config)

    for name in ("zzzz", "latest", home.sessions / "never.jsonl", ""):
        assert refused("restore", name)["code"] == "session-not-found"
    assert refused("restore", session.stem, "--backup", stranger)["code"] == "no-backup"
    assert refused("restore", tmp_path / session.name)["code"] == "not-a-live-session"
    assert refused("backups", session.stem, "--all", status=2)["code"] == "usage"
    assert tree(home.config) == before


def test_a_prefix_of_two_deleted_sessions_is_ambiguous(home):
    home.sessions.mkdir(parents=True)
    for name in ("ab1", "ab2"):
        (home.sessions / f"{name}.jsonl.backup").write_bytes(b"{}\n")
    assert len(refused("restore", "ab")["matches"]) == 2


@needs_client
def test_the_client_resumes_a_fork_that_was_brought_back(home):
    forked = fork(start(home))
    forked.unlink()

    cjc("restore", forked.stem)

    assert "step001 row 7" in continue_session(home, forked.stem, "go on").text
    assert cjc("validate", forked)["ok"]
