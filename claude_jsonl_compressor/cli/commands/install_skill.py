"""`install-skill`."""

import sys
from typing import Annotated

from ...claude.store import Environment
from ...operations.files import data_path
from ...operations.install_skill import install_skill
from ..flags import flag
from ..wiring import Reply


def command(
    codex: Annotated[bool, flag("--codex", "Install it for Codex, in ~/.agents/skills.")] = False,
) -> Reply:
    """Install the skill that teaches Claude Code, or Codex, to use this tool."""
    env = Environment.current()
    home = env.home / ".agents" if codex else env.config_dir
    launcher = data_path("bin/claude-jsonl-compressor")  # Only a checkout has it.
    start = [str(launcher)] if launcher.is_file() else ["-P", "-m", "claude_jsonl_compressor"]
    command = [sys.executable, *start]
    done = install_skill(home / "skills", command, for_codex=codex)
    lines = [f"Installed {done.folder}"]
    lines += [f"The SKILL.md that was there is now {done.previous}"] if done.previous else []
    lines.append("Next: start a new session, and ask it to compress one.")
    return Reply(done, "\n".join(lines), changed_something=True)
