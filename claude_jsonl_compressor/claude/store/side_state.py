"""What a fork needs beside its transcript, because the client looks it up by session id."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .environment import Environment, config_folders, real


@dataclass(frozen=True, slots=True)
class SideState:
    checkpoints_copied: int
    notes: tuple[str, ...]
    """Sentences for the user about what does not carry over to the fork."""
    created: Path | None = None

    def undo(self) -> None:
        """Remove what was copied, when the fork could not be created after all."""
        if self.created:
            shutil.rmtree(self.created, ignore_errors=True)


def copy_side_state(session: Path, fork: Path, env: Environment) -> SideState:
    """Give a fork the original's file checkpoints. A failure is a note, and leaves nothing."""
    session = env.absolute(session)
    notes = []
    with suppress(OSError):
        # The transcript names these files by their full path, which works from any session.
        if any((session.parent / session.stem / "tool-results").iterdir()):
            notes.append(
                "Large tool outputs stay in the original session's folder. "
                "The fork can read them until the original is deleted."
            )
    try:
        history = _file_history(session, env)
        if history is None:
            return SideState(0, tuple(notes))
        target = history.with_name(fork.stem)
        return SideState(_copy_checkpoints(history, target), tuple(notes), target)
    except OSError as error:
        notes.append(
            "In the fork, /rewind cannot restore your files to any earlier prompt, "
            f"because the saved versions could not be copied: {error}."
        )
        return SideState(0, tuple(notes))


def _file_history(session: Path, env: Environment) -> Path | None:
    configs = config_folders(session, env)
    names = (session.stem, real(session).stem)
    folders = (config / "file-history" / name for config in configs for name in names)
    return next((folder for folder in folders if folder.is_dir()), None)


def _copy_checkpoints(history: Path, target: Path) -> int:
    # Copies, not links: both sessions go on numbering versions, and may reuse the same name.
    target.mkdir(mode=0o700)
    try:
        checkpoints = [path for path in history.iterdir() if path.is_file()]
        for path in checkpoints:
            # With its mode, which a rewind restores, and its time: the client takes a file for
            # unchanged if it has the checkpoint's size and is older than it.
            shutil.copystat(path, shutil.copyfile(path, target / path.name))
    except BaseException:
        shutil.rmtree(target, ignore_errors=True)
        raise
    return len(checkpoints)
