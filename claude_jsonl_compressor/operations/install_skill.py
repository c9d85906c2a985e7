"""`install-skill`: a copy of the skill that knows how to start this installation."""

import os
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ..errors import CompressorError
from ..results import Result
from ..transaction.create import write_file
from .files import data_path, explained_io

SKILL_NAME = "jsonl-compressor"


class SkillFolderTaken(CompressorError):
    """The skill's folder is a checkout, which `install-skill` would damage."""

    code = "skill-folder-taken"


@dataclass(frozen=True, kw_only=True)
class InstalledSkill(Result):
    schema = "install-skill"
    folder: Path
    previous: Path | None
    """Where a SKILL.md that differed was put."""


@explained_io()
def install_skill(skills: Path, command: Sequence[str], *, for_codex: bool) -> InstalledSkill:
    """`command` starts this program."""
    folder = skills / SKILL_NAME
    if (folder / "pyproject.toml").exists():
        raise SkillFolderTaken(
            f"{folder} is a checkout, and a skill already.", remedy="Update it with git."
        )
    skill, text = folder / "SKILL.md", data_path("SKILL.md").read_bytes()
    previous = None
    if skill.exists() and (old := skill.read_bytes()) != text:
        names = (folder / f"SKILL.md.previous{number or ''}" for number in count())
        previous = next(name for name in names if not name.exists())
        write_file(previous, [old], mode=0o644)
    script = f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n'
    write_file(folder / "bin" / "cjc", [os.fsencode(script)], mode=0o755)
    if sys.platform == "win32":  # For cmd and PowerShell; Git Bash takes the other.
        call = " ".join(f'"{word}"' for word in command).replace("%", "%%")
        write_file(folder / "bin" / "cjc.cmd", [f"@{call} %*\r\n".encode("oem", "replace")])
    if for_codex:
        manifest = "agents/openai.yaml"
        write_file(folder / manifest, [data_path(manifest).read_bytes()], mode=0o644)
    write_file(skill, [text], mode=0o644)
    return InstalledSkill(folder=folder, previous=previous)
