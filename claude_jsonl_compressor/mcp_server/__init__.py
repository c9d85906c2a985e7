"""The MCP server: read-only tools over the same operations as the command line."""

import os
import signal

from ..claude.store import Environment
from ..errors import CompressorError


class McpUnavailable(CompressorError):
    """The `mcp` command needs the `mcp` extra, which is not installed."""

    code = "mcp-unavailable"


def serve(env: Environment) -> None:
    """Until standard input ends, or a signal comes."""
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), _leave)
    try:
        from .server import build_server
    except ImportError as error:
        raise McpUnavailable(
            f"The MCP SDK, version 2, could not be imported: {error}.",
            remedy="Install this tool with its `mcp` extra: claude-jsonl-compressor[mcp].",
        ) from None
    build_server(env).run("stdio")


def _leave(*_: object) -> None:
    """Unwinding would wait for the thread that is blocked on standard input.

    Nothing needs it: the only files ever written are the indexes, inside transactions.
    """
    os._exit(0)
