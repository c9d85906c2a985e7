"""A command's help: plain text that cuts off nothing, with the everyday flags first."""

import re
from typing import Any

from typer.core import TyperCommand

# The headings that several commands share.
OPTIONS = "Options"
SUMMARY_PANEL = "Where the summary comes from (give one)"
DESTINATION_PANEL = "Where the result goes (give one)"
SIZE_PANEL = "How much to keep"
PLACES_PANEL = "Folders and ids"
SESSION_PANEL = "Finding the session"
PACK_PANEL = "What the model is shown"
RECORDS_PANEL = "Records that are not messages"
BRANCH_PANEL = "For a session that is refused as ambiguous"

_VALUES = {"str": "TEXT", "path": "PATH", "int": "N", "float": "NUMBER"}
_TYPE = re.compile(f" <({'|'.join(_VALUES)})>")
_FIRST = ("Arguments", SUMMARY_PANEL, DESTINATION_PANEL)
_LAST = (SIZE_PANEL, OPTIONS, PLACES_PANEL, SESSION_PANEL, PACK_PANEL, RECORDS_PANEL, BRANCH_PANEL)


class GroupedHelp(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                if parameter.param_type_name == "option":
                    panel = getattr(parameter, "rich_help_panel", None) or OPTIONS
                    name = _TYPE.sub(lambda found: f" {_VALUES[found[1]]}", row[0])
                else:
                    panel, name = "Arguments", _TYPE.sub("", row[0])
                groups.setdefault(panel, []).append((name, row[1]))
        own = [name for name in groups if name not in _FIRST + _LAST]
        for name in (*_FIRST, *own, *_LAST):
            if name in groups:
                with formatter.section(name):
                    formatter.write_dl(groups[name], col_max=26)
