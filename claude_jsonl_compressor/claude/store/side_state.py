"""What the client keeps beside a transcript under its session's id, and deletes with it."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...patterns import lazy_pattern
from .environment import Environment, config_folders, real
from .subagents import agents_folder

OUTPUTS = "tool-results"
_OUTPUT = lazy_pattern(rf"[/\\]([\w-]+)[/\\]+{OUTPUTS}[/\\]+(\w(?:[\w.-]*\w)?)")


class SavedOutput(NamedTuple):
    """A tool's output that was too large to send. A record names its file by the full path."""

    session: str
    name: str

    def original(self, projects_dir: Path) -> Path | None:
        return next(projects_dir.glob(f"*/{self.session}/{OUTPUTS}/{self.name}"), None)

    def beside(self, transcript: Path) -> Path | None:
        """Return the file in the folder of this session, which for a fork is a copy."""
        path = agents_folder(transcript).parent / OUTPUTS / self.name
        return path if path.exists() else None


def saved_outputs(texts: Iterable[str]) -> Iterator[SavedOutput]:
    named = (found for text in texts if OUTPUTS in text for found in _OUTPUT.findall(text))
    return map(SavedOutput._make, dict.fromkeys(named))


@dataclass(slots=True)
class SideState:
    notes: list[str] = field(default_factory=list)
    """Sentences for the user about what does not carry over to the fork."""
    created: list[Path] = field(default_factory=list)

    def undo(self) -> None:
        """Remove what was copied, when the fork could not be created after all."""
        for folder in self.created:
            shutil.rmtree(folder, ignore_errors=True)


def copy_side_state(
    session: Path, fork: Path, env: Environment, files: Mapping[Path, Path]
) -> SideState:
    """Give a fork the original's file checkpoints, and `files` by their places in its own folder.

    A failure is a note. They are copies and not links, since both sessions go on writing there.
    """
    state = SideState()
    try:
        _copy_checkpoints(env.absolute(session), fork, env, state)
        _copy_files(files, fork.with_suffix(""), state)
    except BaseException:
        state.undo()
        raise
    return state


def _copy_checkpoints(session: Path, fork: Path, env: Environment, state: SideState) -> None:
    names = (session.stem, real(session).stem)
    folders = (c / "file-history" / name for c in config_folders(session, env) for name in names)
    try:
        if history := next((folder for folder in folders if folder.is_dir()), None):
            (target := history.with_name(fork.stem)).mkdir(mode=0o700)
            state.created.append(target)
            for path in filter(Path.is_file, history.iterdir()):
                # With its mode, which a rewind restores, and its time: the client takes a file for
                # unchanged if it has the checkpoint's size and is older than it.
                shutil.copystat(path, shutil.copyfile(path, target / path.name))
    except OSError as error:
        state.undo()
        state.notes.append(
            "In the fork, /rewind cannot restore your files to any earlier prompt, "
            f"because the saved versions could not be copied: {error}."
        )


def _copy_files(files: Mapping[Path, Path], folder: Path, state: SideState) -> None:
    errors = []
    for place, path in files.items():
        target = folder / place
        try:
            if folder not in state.created:
                folder.mkdir(mode=0o700)
                state.created.append(folder)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.touch(0o600)
            shutil.copyfile(path, target)
        except OSError as error:
            errors.append(error)
            with suppress(OSError):  # Half a transcript would be read in place of the whole one.
                if folder in state.created:
                    target.unlink()
    if errors:
        state.notes.append(
            f"Of the subagents' transcripts and large tool outputs, {len(errors)} could not be "
            f"copied, and will go when the original is deleted: {errors[0]}."
        )
