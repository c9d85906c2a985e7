"""Keeps `clean --delete` and the runs that make or restore backups out of each other's way."""

from contextlib import AbstractContextManager
from pathlib import Path

from ..claude.store import Environment
from ..claude.store.environment import real
from ..claude.store.projects import projects_folders
from ..transaction import backups_locked


def keeping_backups(
    session: Path, backup_dir: Path | None, env: Environment
) -> AbstractContextManager[None]:
    around = [folder for path in (session, real(session)) for folder in path.parents[:2]]
    folders = [env.projects_dir, *around, *filter(None, [backup_dir])]
    return backups_locked(folders, env.state_dir / "locks", to_delete=False)


def deleting_backups(backup_dir: Path | None, env: Environment) -> AbstractContextManager[None]:
    folders = [*projects_folders(env), *filter(None, [backup_dir])]
    return backups_locked(folders, env.state_dir / "locks", to_delete=True)
