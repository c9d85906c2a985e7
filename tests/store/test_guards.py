import json
import os
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from claude_jsonl_compressor.claude.store.environment import (
    require_live_session,
    require_outside_config,
)
from claude_jsonl_compressor.claude.store.listing import describe_session
from claude_jsonl_compressor.claude.store.registry import require_closed
from claude_jsonl_compressor.claude.store.side_state import copy_side_state
from tests.support.marks import needs_symlinks, not_on_windows
from tests.transaction.cases import contents, refused


def register(config, name="1.json", **entry):
    (config / "sessions").mkdir(parents=True, exist_ok=True)
    entry = {"pid": os.getpid(), "sessionId": "s", "startedAt": time.time() * 1000} | entry
    (config / "sessions" / name).write_text(json.dumps(entry))


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


@needs_symlinks
def test_an_open_session_is_refused_under_any_name(add, env, home, tmp_path):
    session = add("s")
    register(home.config)
    (home.config / "sessions" / "torn.json").write_text("{")
    (tmp_path / "alias.jsonl").symlink_to(session)

    assert describe_session(tmp_path / "alias.jsonl", env).open
    assert describe_session(session, replace(env, config_dir=tmp_path)).open
    assert not describe_session(add("other"), env).open
    with refused("session-open") as caught:
        require_closed(session, env)
    assert "/clear" in caught.value.remedy and "--fork" in caught.value.remedy


@pytest.mark.parametrize(
    "entry",
    [{"startedAt": 1000}, {"pid": 0}, {"pid": "x"}, {"pid": 2**70}, {"name": "1.key"}]
    + [{"procStart": "1"}] * (sys.platform == "linux"),
    ids=str,
)
def test_a_stale_entry_does_not_count(add, env, home, entry):
    register(home.config, **entry)
    assert not describe_session(add("s"), env).open


@not_on_windows("has no zombies")
def test_an_ended_process_does_not_count_even_before_it_is_reaped(add, env, home):
    with subprocess.Popen([sys.executable, "-Sc", "input()"], stdin=subprocess.PIPE) as child:
        register(home.config, pid=child.pid)
        assert describe_session(add("s"), env).open
        child.kill()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert not describe_session(add("s"), env).open
    assert not describe_session(add("s"), env).open


def test_a_client_in_another_container_counts_as_running(add, env, home):
    register(home.config, procStart="1", pidDomain="linux:abc:pid:[1]")
    with refused("session-open") as caught:
        require_closed(add("s"), env)
    assert str(home.config / "sessions" / "1.json") in str(caught.value)


@needs_symlinks
def test_a_live_session_is_a_jsonl_file_under_a_projects_folder(add, env, tmp_path):
    session = add("s")
    touch(tmp_path, "projects/p/s.jsonl", "cfg/projects/p/s.jsonl", "cfg/.claude.json")
    touch(session.parent, "s.jsonl.backup", "folder.jsonl/x")
    (tmp_path / "link.jsonl").symlink_to(session)
    loose = tmp_path / "projects/p/s.jsonl"

    for path in (session, tmp_path / "link.jsonl", tmp_path / "cfg/projects/p/s.jsonl"):
        require_live_session(path, env)
    require_live_session(loose, replace(env, projects_dir=tmp_path / "projects"))
    beside = [session.with_name(name) for name in ("s.jsonl.backup", "folder.jsonl", "no.jsonl")]
    for path in (loose, *beside):
        with refused("not-a-live-session"):
            require_live_session(path, env)


@pytest.mark.parametrize(
    "name",
    [
        "configured/new/pack.md",
        "configured",
        "plain/../configured/pack.md",
        "folder-link/pack.md",
        "file-link",
        "repo/.claude/pack.md",
        "shaped/projects/p/pack.md",
        ".claude-work/pack.md",
        "dotfiles/pack.md",
    ],
)
@needs_symlinks
def test_config_folders_are_refused(env, tmp_path, name):
    touch(tmp_path, "configured/x", "plain/x", "dotfiles/x", "home/x", ".claude-work/projects/x")
    touch(tmp_path, "shaped/projects/x", "shaped/file-history/x")
    (tmp_path / "folder-link").symlink_to("configured")
    (tmp_path / "file-link").symlink_to("configured/absent")
    (tmp_path / "home" / ".claude").symlink_to(tmp_path / "dotfiles")
    env = replace(env, config_dir=tmp_path / "configured", home=tmp_path / "home", cwd=tmp_path)
    with refused("inside-config-folder"):
        require_outside_config(tmp_path / name, env)


def test_ordinary_folders_are_not_mistaken_for_config(env, home):
    touch(home.path, ".claude.json", "projects/app/x", "site/projects/x", "site/sessions/x")
    names = ("a.md", "projects/app/a.md", "site/a.md", ".claude.md", "r/.claude/worktrees/w/a.md")
    for name in names:
        assert require_outside_config(home.path / name, env) is None


def test_checkpoints_are_copied_for_a_fork_and_can_be_taken_back(add, env, home):
    session, history = add("s"), home.config / "file-history"
    touch(history, "s/a@v1")
    (history / "s/a@v1").chmod(0o755)

    state = copy_side_state(session, session.with_name("f.jsonl"), env, {})

    assert not state.notes
    assert (history / "f/a@v1").stat().st_mode == (history / "s/a@v1").stat().st_mode
    (history / "f/a@v1").write_text("changed")
    state.undo()
    assert [path.name for path in history.iterdir()] == ["s"]
    assert contents(history / "s") == {"a@v1": b""}


def test_checkpoints_of_an_existing_id_are_left_alone(add, env, home):
    session, history = add("s"), home.config / "file-history"
    touch(history, "s/a@v1", "f/theirs")

    state = copy_side_state(session, session.with_name("f.jsonl"), env, {})
    state.undo()

    assert len(state.notes) == 1
    assert contents(history / "f") == {"theirs": b""}


def test_a_session_without_side_state_needs_nothing(add, env, home):
    state = copy_side_state(add("s"), home.sessions / "f.jsonl", env, {})
    assert (state.created, state.notes) == ([], [])
    assert not (home.config / "file-history").exists()
