"""The files beside a session that its live history names, and that a fork must therefore have."""

from itertools import chain
from pathlib import Path

from ..claude.store.side_state import OUTPUTS, SavedOutput, saved_outputs
from ..claude.store.subagents import place_in_folder
from ..patterns import lazy_pattern
from .history import History
from .linked import Links
from .subagents import subagents_of

_MARK = OUTPUTS.encode()
# In a line of JSON: the client's notices, and the member that names the pages of a PDF.
_NOTICE = lazy_pattern(r'(?:saved to|"outputDir": ?")(?:[^"\\]|\\\\)*')


def side_files(history: History) -> dict[Path, Path]:
    """Return each by its place in a session's folder. None is from a rewound call."""
    session, projects_dir = history.session.path, history.layers.places.projects_dir
    files: dict[Path, Path] = {}
    for own in chain([history], (link.history for link in Links(history, has_sessions=False))):
        for subagent in subagents_of(own):
            for path in (subagent.path, subagent.path.with_suffix(".meta.json")):
                files[place_in_folder(path)] = path
        for output in _saved_by(own):
            if found := output.beside(session) or output.original(projects_dir):
                place = Path(OUTPUTS, output.name)
                # The pages of a PDF are saved as a folder.
                files |= {place / p.relative_to(found): p for p in (found, *found.rglob("*"))}
    return {place: path for place, path in files.items() if path.is_file()}


def _saved_by(history: History) -> set[SavedOutput]:
    """A tool may print any session's paths. Those count only where the client says it saved one."""
    found = set[SavedOutput]()
    for source in history.sources:
        for record in source.records:
            if _MARK in (raw := source.transcript.whole_line(record)):
                line = raw.decode(errors="replace")
                found.update(o for o in saved_outputs([line]) if o.session == record.session)
                found.update(saved_outputs(_NOTICE.findall(line)))
    return found
