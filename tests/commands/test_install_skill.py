from pathlib import Path

from claude_jsonl_compressor import __version__
from claude_jsonl_compressor.transaction.shell import shell_words
from tests.commands.running import paste
from tests.support.cli import cjc
from tests.support.marks import WINDOWS


def test_the_installed_program_starts_from_the_systems_shell(home):
    program = Path(cjc("install-skill")["folder"]) / "bin" / ("cjc.cmd" if WINDOWS else "cjc")
    assert paste(shell_words(program, "--version")).strip() == __version__


def test_codex_gets_the_folder_that_it_prefers(home):
    cjc("install-skill", "--codex")

    assert (home.path / ".agents" / "skills" / "jsonl-compressor" / "SKILL.md").is_file()
