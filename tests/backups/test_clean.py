import json
import os
import random
import shutil
import threading
from pathlib import Path

import pytest

from claude_jsonl_compressor import CompressorError, clean, recall
from claude_jsonl_compressor.operations import backups as restoring
from claude_jsonl_compressor.operations import delivery
from claude_jsonl_compressor.transaction import lock
from tests.backups.work import (
    backups_under,
    fork,
    grow,
    recalls,
    removable,
    restore,
    snapshot,
    start,
    trim,
)
from tests.support.builder import Builder
from tests.support.cli import cjc, records, refused, run, tree
from tests.support.marks import needs_symlinks
from tests.transaction.cases import append, failing


def reasons(*flags):
    listed = cjc("backups", "--all", *flags)["backups"]
    return {Path(backup["path"]): backup["kept_for"] for backup in listed}


def test_only_what_nothing_needs_is_listed_and_only_delete_removes_it(home):
    session = start(home)
    spare = snapshot(session)
    grow(session)
    source = trim(session)
    older, newest = snapshot(session), (grow(session), snapshot(session))[1]
    before = tree(home.config)

    assert reasons() == {spare: None, source: "recall", older: None, newest: "newest"}
    listed = cjc("backups", "--all")["backups"]
    assert [backup["recall_needs"] for backup in listed] == [False, True, False, False]
    assert {backup["session"] for backup in listed} == {str(session)}
    assert removable() == {spare, older} and tree(home.config) == before

    done = cjc("clean", "--delete")

    assert done["freed_bytes"] == len(before[spare]) + len(before[older])
    assert tree(home.config) == {p: data for p, data in before.items() if p not in (spare, older)}
    assert recalls(session) and removable() == set()


def test_a_deleted_sessions_backups_go_only_with_orphans(home):
    session = start(home)
    made = {snapshot(session), (grow(session), trim(session))[1], snapshot(session)}
    session.unlink()

    assert cjc("clean", "--delete")["removable"] == []
    assert reasons() == dict.fromkeys(made, "orphan")
    assert removable("--orphans") == made == backups_under(home.config)
    cjc("clean", "--orphans", "--delete")
    assert not backups_under(home.config)


def test_a_fork_keeps_the_backups_of_its_deleted_original(home):
    original = start(home)
    source = trim(original)
    spare = snapshot(original)
    grow(original)
    forked = fork(original)
    original.unlink()

    assert removable("--orphans", "--delete") == {spare}
    assert source.exists() and recalls(forked)


@pytest.mark.parametrize("damage", [b"", b'{"type":"assist'], ids=["whole", "glued"])
def test_a_copy_in_another_project_keeps_them_even_from_outside_the_root(home, damage):
    session = start(home)
    source = trim(session)
    copy = home.config / "projects" / "-other" / "branch.jsonl"
    copy.parent.mkdir()
    copy.write_bytes(damage + session.read_bytes())
    session.unlink()

    assert removable("--orphans") == removable("--orphans", "--root", home.sessions) == set()
    copy.unlink()
    assert removable("--orphans") == {source}


def test_a_branch_that_begins_with_our_mods_compaction_keeps_them(home):
    session = start(home)
    source = trim(session)
    lineage = next(r["jsonlCompressor"] for r in records(session) if "jsonlCompressor" in r)
    (branch := Builder()).compact("")
    branch.lines.pop()
    label = f"<!-- claude-jsonl-compressor v1 recap {json.dumps({'lineage': lineage})} -->"
    branch.user(f"{label}\nSo far", rowSource="hook")
    home.install(branch.data())
    session.unlink()

    assert reasons() == {source: "recall"}


def test_what_the_newest_backup_would_need_once_restored_stays(home):
    session = start(home)
    first = trim(session)
    grow(session)
    trim(session)
    restore(session, "--backup", first)

    assert removable("--delete") == set()
    restore(session)
    assert cjc("recall", session, "more001 row 7")["missing_sources"] == []


def test_a_source_is_known_by_its_bytes_not_by_its_name(home):
    session = start(home)
    recorded = trim(session)
    snapshot(session), snapshot(session)
    renamed = recorded.rename(session.with_name("other.jsonl.backup7"))
    recorded.write_bytes(b"something else\n")

    assert removable("--orphans", "--delete") == {recorded, Path(f"{recorded}1")}
    assert renamed.exists() and recalls(session)


def test_a_source_stays_though_a_session_has_its_bytes_too(home):
    original = start(home)
    candidate = home.path / "candidate.jsonl"
    cjc("trim", original, "--keep-recent", 0, "--output", candidate)
    installed = home.install(candidate, "copy")
    only = snapshot(original)
    original.with_name(f"{only.name}1").write_bytes(b"newer\n")

    assert removable("--delete") == set()
    original.unlink()
    assert recalls(installed)


def test_a_backup_folder_is_cleaned_only_when_it_is_named(home, tmp_path):
    session, folder = start(home), tmp_path / "kept"
    source = trim(session, "--backup-dir", folder)
    spare = restore(session, "--backup-dir", folder)
    newest = restore(session, "--backup-dir", folder)
    (folder / "notes.txt.backup").write_text("not ours")

    assert reasons() == {source: "recall", spare: "elsewhere", newest: "newest"}
    assert removable("--orphans", "--delete") == set()
    assert removable("--orphans", "--delete", "--backup-dir", folder) == {spare}
    assert recalls(session) and (folder / "notes.txt.backup").exists()


def test_a_session_that_the_client_moved_is_not_gone(home):
    session = start(home)
    before, source = session.read_bytes(), trim(session)
    worktree = home.sessions.with_name(f"{home.sessions.name}--claude-worktrees-a")
    worktree.mkdir()
    moved = session.rename(worktree / session.name)
    append(moved, b'{"type":"relocated","relocatedCwd":"/work/app/.claude/worktrees/a"}\n')

    assert removable("--orphans") == set()
    assert [backup["path"] for backup in cjc("backups", moved.stem)["backups"]] == [str(source)]
    restore(session, "--backup", source)  # The undo that was printed before the move.
    assert moved.read_bytes() == before and not session.exists()


@needs_symlinks
def test_a_symlinked_sessions_backups_are_found_where_its_bytes_are(home, tmp_path):
    session = start(home)
    session.symlink_to(session.rename(tmp_path / "real.jsonl"))
    spare, source = snapshot(session), (grow(session), trim(session))[1]
    assert reasons() == {spare: None, source: "recall"}


def test_the_link_of_a_killed_run_is_neither_listed_nor_taken_for_the_newest(home):
    session = start(home)
    newest = snapshot(session)
    os.link(session, f"{newest}1")
    assert reasons() == {newest: "newest"}


def test_nothing_goes_while_a_session_cannot_be_understood(home):
    session = start(home)
    spare, _ = snapshot(session), snapshot(session)
    newer = home.install(b'{"type":"user","jsonlCompressor":{"formatVersion":999}}\n')

    assert refused("clean", "--delete")["unreadable"] == [str(newer)]
    assert reasons()[spare] == "unknown"


def test_a_backup_that_cannot_be_deleted_keeps_its_sources(home, monkeypatch):
    session, other = start(home), start(home)
    source, stuck, spare = trim(session), snapshot(session), snapshot(other)
    session.unlink(), other.unlink()
    unlink = Path.unlink
    monkeypatch.setattr(
        Path, "unlink", lambda path, **how: (failing(13) if path == stuck else unlink)(path, **how)
    )

    assert refused("clean", "--orphans", "--delete", status=4)["deleted"] == [str(spare)]
    assert refused("clean", "--orphans", "--delete")["code"] == "io-error"
    assert backups_under(home.config) == {source, stuck}


@pytest.mark.parametrize(
    ("module", "step", "write"),
    [
        (delivery, "create_fork", fork),
        (delivery, "replace_session", trim),
        (restoring, "replace_session", restore),
    ],
)
def test_nothing_is_deleted_while_a_session_is_being_written(
    home, monkeypatch, module, step, write
):
    session, codes = start(home), []
    spare, _ = snapshot(session), snapshot(session)
    grow(session)
    original = getattr(module, step)

    def meanwhile():
        with pytest.raises(CompressorError) as caught:
            clean(delete=True, orphans=True)
        codes.append(caught.value.code)

    def interleaved(*arguments, **named):
        (thread := threading.Thread(target=meanwhile)).start()
        thread.join()
        return original(*arguments, **named)

    monkeypatch.setattr(lock, "_CLEANER_PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(module, step, interleaved)
    write(session)

    assert codes == ["session-locked"] and spare.exists()


def test_a_restore_waits_for_a_clean_and_then_finds_its_backup_gone(home, monkeypatch):
    session, outcome = start(home), []
    spare, _ = snapshot(session), snapshot(session)
    grow(session)
    before, unlink = session.read_bytes(), Path.unlink

    def restore_spare():
        with pytest.raises(CompressorError) as caught:
            restoring.restore(session, backup=spare, confirm_session_closed=True)
        outcome.append(caught.value.exit_status)

    thread = threading.Thread(target=restore_spare)

    def slowly(path, **how):
        if path == spare:
            thread.start()
            thread.join(0.5)
        unlink(path, **how)

    monkeypatch.setattr(Path, "unlink", slowly)
    clean(delete=True)
    thread.join()

    assert outcome == [1] and session.read_bytes() == before


def unreachable_rounds(path):
    try:
        return [source.round for source in recall(path, "row").missing_sources]
    except CompressorError as error:
        return error.code


@pytest.mark.parametrize("seed", range(6))
def test_after_any_sequence_all_that_is_left_can_recall_everything(home, seed):
    chance, deleted = random.Random(seed), 0
    sessions = [start(home, turns=2)]
    for step in range(22):
        session = chance.choice(sessions)
        own = sorted(home.sessions.glob(f"{session.name}.backup*"))
        match chance.choice(["trim", "fork", "snapshot", "restore", "restore", "branch", "delete"]):
            case "trim":
                grow(session), trim(session)
            case "fork":
                grow(session), sessions.append(fork(session))
            case "snapshot":
                snapshot(session)
            case "restore" if own:
                restore(session, "--backup", chance.choice(own))
            case "branch":
                sessions.append(shutil.copyfile(session, session.with_stem(f"branch{step}")))
            case "delete" if len(sessions) > 1:
                sessions.remove(session), session.unlink()
        if step % 7 == 0 and step:
            newest = [cjc("backups", each)["backups"][-1:] for each in sessions]
            deleted += len(removable("--delete", *["--orphans"] * chance.randrange(2)))
            assert all(Path(backup["path"]).exists() for last in newest for backup in last)
            for path in [*sessions, *backups_under(home.config)]:
                assert unreachable_rounds(path) == [], path
    assert deleted, "this seed tests nothing"


def test_validate_warns_of_a_missing_source_and_of_a_changed_one(home):
    session = start(home)
    source = trim(session)

    def warnings():
        found = cjc("validate", session)["findings"]
        return [f["severity"] for f in found if f["code"] == "source-missing"]

    assert warnings() == []
    moved = source.rename(source.with_name("renamed.jsonl.backup"))
    assert warnings() == []
    source.write_bytes(moved.read_bytes().upper())
    moved.unlink()
    assert warnings() == ["warning"]
    source.unlink()
    assert warnings() == ["warning"] and source.name in run("validate", session).out.replace(
        "\n  ", ""
    )


def test_the_only_copy_of_undone_turns_goes_only_on_request(home):
    session = home.install(Builder().turns(12).data())
    trim(session)
    Builder.continuing(session).turns(2, "since").write(session)
    undone = restore(session)
    trim(session)

    cjc("clean", "--orphans", "--delete")

    kept = {Path(backup["path"]): backup for backup in cjc("backups", "--all")["backups"]}
    assert (kept[undone]["kept_for"], kept[undone]["turns_nowhere_else"]) == ("turns", 2)
    assert "has 2 turns that no other file" in run("clean", "--only-copies").out
    cjc("clean", "--only-copies", "--delete")
    assert not undone.exists()
