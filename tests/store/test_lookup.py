from dataclasses import replace
from pathlib import Path

import pytest

from claude_jsonl_compressor.claude.store.environment import Environment
from claude_jsonl_compressor.claude.store.listing import find_session
from claude_jsonl_compressor.claude.store.projects import folder_name, session_paths
from tests.support.marks import needs_symlinks
from tests.transaction.cases import refused


def titled(title):
    return {"type": "custom-title", "customTitle": title}


def test_the_environment_follows_the_config_variable_and_the_root(home, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "~/work")
    assert Environment.current().projects_dir == home.path / "work" / "projects"
    assert Environment.current(Path("root")).projects_dir == tmp_path / "root"
    assert Environment.current().state_dir.is_relative_to(home.path)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", "")
    assert Environment.current().config_dir == home.path / ".claude"


def test_a_session_is_found_by_name_without_being_opened(add, env, home, monkeypatch):
    wanted, longer = add("abc1", folder="-elsewhere"), add("abc12")
    add("agent-abc3")
    wanted.with_name("abc1.jsonl.backup").touch()
    monkeypatch.setattr(Path, "open", lambda *_: pytest.fail("a transcript was opened"))

    by_path = (str(wanted), f"~/{wanted.relative_to(home.path)}")
    for query in ("abc1", "ABC1", "abc1.jsonl", *by_path):
        assert find_session(query, env) == wanted
    assert find_session("abc12", env) == longer


def test_several_matches_are_listed(add, env):
    paths = {str(add("abc1")), str(add("abc1", folder="-moved")), str(add("abc2"))}
    with refused("ambiguous-session") as caught:
        find_session("ab", env)
    assert set(caught.value.details["matches"]) == paths
    assert all(path in str(caught.value) for path in paths)
    with refused("ambiguous-session"):
        find_session("abc1", env)


@needs_symlinks
def test_a_project_reached_by_two_names_is_one_match(add, env, home):
    session = add("abc1")
    home.sessions.with_name("-alias").symlink_to(home.sessions)
    assert find_session("abc", env).samefile(session)


@pytest.mark.parametrize(
    "query", ["", " ", "*", "a?c1", "zzz", ".", "no/abc1.jsonl", "\0", "x" * 999]
)
def test_nothing_else_matches(add, env, query):
    add("abc1")
    with refused("session-not-found"):
        find_session(query, env)


def test_latest_never_strays_into_another_project(add, env, home):
    add("other", folder=f"{home.sessions.name}-two")
    with refused("session-not-found"):
        find_session("latest", env)


def test_titles_match_only_on_request_and_exact_beats_partial(add, env):
    exact, partial = add("a", titled("Straße fix")), add("b", titled("Straße fix (fork)"))
    with refused("session-not-found"):
        find_session("Straße fix", env)
    assert find_session("STRASSE FIX", env, scan_titles=True) == exact
    assert find_session("fork", env, scan_titles=True) == partial
    with refused("ambiguous-session"):
        find_session("fix", env, scan_titles=True)


def test_a_project_is_a_directory_a_folder_name_or_part_of_one(add, env, home):
    mine, shop, old = add("a"), add("b", folder="-src-shop"), add("c", folder="-src-shop-old")
    assert session_paths(env) == [old, shop, mine]
    assert session_paths(env, ".") == session_paths(env, str(home.project)) == [mine]
    assert session_paths(env, "-src-shop") == [shop]
    assert session_paths(replace(env, cwd=Path("/")), "/src/shop") == [shop]
    assert session_paths(env, "Shop") == [old, shop]
    assert session_paths(env, "/src") == []


def test_a_root_may_be_one_project_or_absent(add, env, home):
    session = add("a")
    assert session_paths(replace(env, projects_dir=home.sessions)) == [session]
    assert session_paths(replace(env, projects_dir=home.path / "absent")) == []


def test_a_character_outside_the_basic_plane_is_two_dashes(add, env):
    session = add("a", folder="-src---x-")
    assert find_session("latest", replace(env, cwd=Path("/src/😀xé"))) == session


def link_worktree(repository, worktree):
    link = repository / ".git" / "worktrees" / worktree.name / "gitdir"
    link.parent.mkdir(parents=True)
    link.write_text(f"{worktree / '.git'}\n")
    return folder_name(str(worktree))


@pytest.mark.parametrize("depth", ["", "d" * 150])
def test_latest_finds_a_session_in_a_worktree_that_the_client_made(add, env, home, depth):
    root = home.project / depth
    worktree = root / ".claude" / "worktrees" / "fix"
    add("older", folder=folder_name(str(root)))
    inside = add("inside", folder=link_worktree(root, worktree))
    for cwd in (root, worktree):
        assert find_session("latest", replace(env, cwd=cwd)) == inside
    newer = add("newer", folder=folder_name(str(root)))
    assert find_session("latest", replace(env, cwd=root)) == newer
    assert find_session("latest", replace(env, cwd=worktree)) == inside


def test_latest_finds_a_session_whose_worktree_was_removed(add, env, home):
    session = add("a", folder=f"{home.sessions.name}--claude-worktrees-gone")
    assert find_session("latest", env) == session


def test_a_worktree_made_by_hand_yields_to_the_directory_itself(add, env, home):
    folder = link_worktree(home.project, home.path / "hotfix")
    assert add("a", folder=folder) == find_session("latest", env)
    own, _ = add("b"), add("c", folder=folder)
    assert find_session("latest", env) == own
