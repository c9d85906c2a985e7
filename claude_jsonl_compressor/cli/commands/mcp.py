"""`mcp`."""

from ..flags import EnvironmentFlags


def command(env: EnvironmentFlags) -> None:
    """Serve read-only analytics and recall over MCP, on standard input and output."""
    from ...mcp_server import serve

    serve(env)
