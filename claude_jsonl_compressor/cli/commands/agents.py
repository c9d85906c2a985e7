"""`hook`, `mcp` and `install-skill`: the ways in for an agent."""

import os
import signal
import sys
from typing import Annotated

import typer

from ...claude.store.environment import Environment
from ...errors import CompressorError
from ...operations.files import data_path
from .. import flags
from ..flags import flag
from ..terminal import Reply, write


class McpUnavailable(CompressorError):
    """The `mcp` command needs the `mcp` extra, which is not installed."""

    code = "mcp-unavailable"


def hook_command(
    mod: Annotated[bool, typer.Option("--mod", hidden=True)] = False,
) -> None:
    """The plugin runs this to write a compaction's text, and to answer `recall`."""
    if mod:
        from ...operations.worker import answers

        for answer in answers(sys.stdin.buffer):
            write(sys.stdout, answer)


def mcp_command(root: flags.Root = None) -> None:
    """Serve read-only analytics and recall over MCP, on standard input and output."""
    env = Environment.current(root)
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), _leave)
    try:
        from ...mcp_server import build_server
    except ImportError as error:
        raise McpUnavailable(
            f"The MCP SDK, version 2, could not be imported: {error}.",
            remedy="Install this tool with its `mcp` extra: claude-jsonl-compressor[mcp].",
        ) from None
    build_server(env).run("stdio")


def _leave(*_: object) -> None:
    """Exit at once, since unwinding would wait for the thread that reads standard input.

    Nothing needs unwinding: the only files ever written are the indexes, inside transactions.
    """
    os._exit(0)


def install_skill_command(
    codex: Annotated[bool, flag("--codex", "Install it for Codex, in ~/.agents/skills.")] = False,
    as_json: flags.Json = False,
) -> Reply:
    """Install the skill that teaches Claude Code, or Codex, to use this tool."""
    from ...operations.install_skill import install_skill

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
