"""The manual's commands run, and nothing is left out of it."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import claude_jsonl_compressor
from scripts import write_codes, write_schemas
from tests.support.cli import EXAMPLE, ROOT, flags_by_command, run
from tests.support.client import MockApi, client_path
from tests.support.writer import summary_for_request

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


def test_the_readmes_first_command(tmp_path):
    main_job, tests = blocks("README.md", "sh")[0].splitlines()
    for name in ("bin", "examples"):
        (tmp_path / name).symlink_to(ROOT / name)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    subprocess.run(shlex.split(main_job), cwd=tmp_path, env=os.environ | {"PATH": path}, check=True)

    assert (tmp_path / "out" / "session.jsonl").stat().st_size < EXAMPLE.stat().st_size / 2
    assert os.access(ROOT / tests, os.X_OK)


def test_the_readmes_commands_on_ones_own_session(home, monkeypatch):
    home.install(EXAMPLE)
    monkeypatch.chdir(home.project)
    monkeypatch.setenv("CLAUDE_CODE_EXECPATH", str(client_path()))
    with MockApi(summary_for_request) as api:
        for name, value in api.env.items():
            monkeypatch.setenv(name, value)
        for line in blocks("README.md", "sh")[1].splitlines():
            done = run(*shlex.split(line, comments=True)[1:])
            assert done.status == 0 and done.out, (line, done.err)

    assert len(list(home.sessions.glob("*.jsonl"))) == 3


def test_the_python_example(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)

    exec(blocks("docs/commands.md", "python")[0], {})

    before, after = map(int, capsys.readouterr().out.split("->"))
    assert after < before / 2


def test_every_command_and_flag_is_documented():
    page = (ROOT / "docs" / "commands.md").read_text()
    commands = flags_by_command()

    assert set(commands) == set(re.findall(r"(?m)^\| `([a-z][a-z-]*)` \|", page))
    assert set().union(*commands.values()) <= set(re.findall(r"--[a-z-]+", page))


def test_the_package_exports_exactly_the_names_that_the_manual_shows():
    section = (ROOT / "docs" / "commands.md").read_text().partition("\n## Python\n")[2]
    first_column = " ".join(re.findall(r"(?m)^\| (.*?) \|", section))
    shown = {*re.findall(r"`(\w+)`", first_column), *re.findall(r"`(\w+Summarizer)`", section)}

    assert shown == set(claude_jsonl_compressor.__all__)
    assert all(callable(getattr(claude_jsonl_compressor, name)) for name in shown)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "SKILL.md"], ids=lambda page: page.name)
def test_each_command_that_a_page_shows_takes_its_flags(page):
    commands = flags_by_command()

    for name, rest in re.findall(r"(?<!<!-- )\bcjc ([a-z][a-z-]*)([^`|#\n]*)", page.read_text()):
        assert set(re.findall(r"(?<!\S)--[a-z-]+", rest)) <= {"--help", *commands[name]}, rest


def test_every_code_is_documented():
    page = (ROOT / "docs" / "codes.md").read_text()
    sources = "".join(path.read_text() for path in ROOT.glob("claude_jsonl_compressor/**/*.py"))
    declared = re.findall(r'(?:\bcode = |FindingKind\(\s*)"([a-z-]+)"', sources)

    assert page == write_codes.page(), "run scripts/write_codes.py"
    assert declared and all(f"`{code}`" in page for code in declared)


def test_the_schemas_are_current():
    for name, text in write_schemas.schemas().items():
        assert (ROOT / "schemas" / name).read_text() == text, "run scripts/write_schemas.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, fragment in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        text = (page.parent / target if target else page).read_text()
        headings = re.findall(r"(?m)^#+ (.*)", text.lower())
        slugs = {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}
        assert not fragment or fragment in slugs, (target, fragment)
