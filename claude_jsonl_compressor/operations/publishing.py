"""Putting checked bytes at their destination."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from ..claude.store import require_closed
from ..claude.store.side_state import copy_side_state
from ..claude.transcript.errors import SourceRewritten
from ..findings import FindingKind
from ..fingerprint import Fingerprint, file_signature
from ..transaction import create_fork, replace_session, write_file
from .backup_lock import keeping_backups
from .destinations import Fork, Replace
from .reports import Measure, R
from .route import Route

FORK_LIMIT = FindingKind(
    "fork-limit", "warning", "Not everything kept beside the session goes with the fork."
)


def publish(route: Route, report: R, chunks: Iterator[bytes]) -> R:
    report = replace(report, written=replace(report.written, path=route.path))
    destination = route.destination
    if not isinstance(destination, Fork | Replace):
        return _write(route, report, chunks)
    with keeping_backups(route.session, destination.backup_dir, route.env):
        put = _fork if isinstance(destination, Fork) else _replace
        return put(route, report, chunks, destination.backup_dir)


def _replace(route: Route, report: R, chunks: Iterator[bytes], backup_dir: Path | None) -> R:
    done = replace_session(
        route.path,
        source=_fingerprint(report.before),
        chunks=chunks,
        candidate=_fingerprint(report.after),
        lock_dir=route.env.state_dir / "locks",
        backup_dir=backup_dir,
        precondition=lambda: require_closed(route.path, route.env),
    )
    written = replace(report.written, **asdict(done))
    return replace(report, operation_state="committed", written=written)


def _fork(route: Route, report: R, chunks: Iterator[bytes], backup_dir: Path | None) -> R:
    side = copy_side_state(route.session, route.path, route.env)
    try:
        backup = create_fork(
            route.path,
            chunks=chunks,
            candidate=_fingerprint(report.after),
            original=route.session,
            source=_fingerprint(report.before),
            backup_dir=backup_dir,
        )
    except BaseException:
        side.undo()
        raise
    findings = [*report.findings, *(FORK_LIMIT.at(None, note) for note in side.notes)]
    written = replace(report.written, backup=backup, backup_is_link=False)
    return replace(report, operation_state="forked", written=written, findings=findings)


def _write(route: Route, report: R, chunks: Iterator[bytes]) -> R:
    touched = file_signature(route.session.stat()) != route.signature
    if touched and not _fingerprint(report.before).is_prefix_of(route.session):
        raise SourceRewritten("The session was rewritten while it was read.", remedy="Run again.")
    write_file(route.path, chunks, expected=_fingerprint(report.after))
    return replace(report, operation_state="written")


def _fingerprint(measure: Measure) -> Fingerprint:
    return Fingerprint(measure.bytes, measure.sha256)
