"""The files beside a session that its live history names, and that a fork must therefore have."""

from itertools import chain
from pathlib import Path

from ..claude.store.side_state import OUTPUTS, saved_outputs
from ..claude.store.subagents import place_in_folder
from .history import History
from .linked import Links
from .subagents import subagents_of

_MARK = OUTPUTS.encode()


def side_files(history: History) -> dict[Path, Path]:
    """Return each by its place in a session's folder. None is from a rewound call."""
    session, projects_dir = history.session.path, history.layers.places.projects_dir
    files: dict[Path, Path] = {}
    for own in chain([history], (link.history for link in Links(history, has_sessions=False))):
        for subagent in subagents_of(own):
            for path in (subagent.path, subagent.path.with_suffix(".meta.json")):
                files[place_in_folder(path)] = path
        lines = (s.transcript.whole_line(record) for s in own.sources for record in s.records)
        for output in saved_outputs(raw.decode(errors="replace") for raw in lines if _MARK in raw):
            if found := output.beside(session) or output.original(projects_dir):
                place = Path(OUTPUTS, output.name)
                # The pages of a PDF are saved as a folder.
                files |= {place / p.relative_to(found): p for p in (found, *found.rglob("*"))}
    return {place: path for place, path in files.items() if path.is_file()}
