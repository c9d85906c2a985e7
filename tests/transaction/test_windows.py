"""Windows lets nobody rename or delete a file that is open, under any of its names."""

import os
import threading
from contextlib import ExitStack

from claude_jsonl_compressor.transaction.backups import list_backups, make_backup
from tests.support.marks import only_on_windows
from tests.transaction.cases import LATE, NEW, OLD, contents, refused, replace

pytestmark = only_on_windows
REPLACED = {"s.jsonl": NEW, "s.jsonl.backup": OLD}


def test_a_held_session_is_refused_with_nothing_left_and_the_retry_works(session, backup_kind):
    with session.open("rb"), refused("io-error") as caught:
        replace(session)

    assert "another program has the file open" in caught.value.remedy
    assert contents(session.parent) == {"s.jsonl": OLD}
    replace(session)
    assert contents(session.parent) == REPLACED


def test_the_retry_works_after_a_program_took_hold_at_the_last_moment(session, backup_kind):
    with ExitStack() as other, refused("io-error"):
        replace(session, precondition=lambda: other.enter_context(session.open("rb")))

    assert list_backups(session) == []
    replace(session)
    assert contents(session.parent) == REPLACED


def test_a_writer_that_holds_up_the_rename_loses_nothing(session, backup_kind, monkeypatch):
    rename = os.replace

    def while_it_appends(source, target):
        monkeypatch.setattr(os, "replace", rename)
        with session.open("ab") as file:
            file.write(LATE)
            rename(source, target)

    with refused("source-changed"):
        replace(session, precondition=lambda: monkeypatch.setattr(os, "replace", while_it_appends))
    assert contents(session.parent) == {"s.jsonl": OLD + LATE}


def test_a_scanner_that_lets_go_is_waited_for(session):
    threading.Timer(0.3, session.open("rb").close).start()
    replace(session)
    assert contents(session.parent) == REPLACED


def test_what_a_kill_left_is_cleared(session, tmp_path):
    os.link(session, session.with_name("s.jsonl.backup"))
    os.link(session, session.with_name(f".cjc-{'0' * 12}-{'0' * 12}.stage"))

    make_backup(session, lock_dir=tmp_path)

    assert contents(session.parent) == {"s.jsonl": OLD, "s.jsonl.backup": OLD}
    assert session.stat().st_nlink == 1
