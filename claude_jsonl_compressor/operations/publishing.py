"""Putting checked bytes at their destination."""

from collections.abc import Iterator
from dataclasses import replace

from ..findings import FindingKind
from ..fingerprint import Fingerprint, file_signature
from ..store import (
    copy_side_state,
    require_closed,
)
from ..transaction import (
    create_fork,
    replace_session,
    write_file,
)
from ..transcript.errors import SourceRewritten
from .destinations import Fork, Replace
from .reports import R
from .route import Route

FORK_LIMIT = FindingKind(
    "fork-limit", "warning", "Not all of the session's side state is the fork's own."
)


def publish(route: Route, report: R, chunks: Iterator[bytes]) -> R:
    source = Fingerprint(report.before.bytes, report.before.sha256)
    candidate = Fingerprint(report.after.bytes, report.after.sha256)
    path, destination = route.path, route.destination
    written = replace(report.written, path=path)
    if isinstance(destination, Replace):
        done = replace_session(
            path,
            source=source,
            chunks=chunks,
            candidate=candidate,
            lock_dir=route.env.state_dir / "locks",
            backup_dir=destination.backup_dir,
            precondition=lambda: require_closed(path, route.env),
        )
        written = replace(
            written,
            backup=done.backup,
            backup_is_link=done.backup_is_link,
            folder_synced=done.folder_synced,
            writer_checked=done.writer_checked,
        )
        return replace(report, operation_state="committed", written=written)
    if isinstance(destination, Fork):
        side = copy_side_state(route.session, path, route.env)
        try:
            backup = create_fork(
                path,
                chunks=chunks,
                candidate=candidate,
                original=route.session,
                source=source,
                backup_dir=destination.backup_dir,
            )
        except BaseException:
            side.undo()
            raise
        findings = [*report.findings, *(FORK_LIMIT.at(None, note) for note in side.notes)]
        written = replace(written, backup=backup, backup_is_link=False)
        return replace(report, operation_state="forked", written=written, findings=findings)
    touched = file_signature(route.session.stat()) != route.signature
    if touched and not source.is_prefix_of(route.session):
        raise SourceRewritten("The session was rewritten while it was read.", remedy="Run again.")
    write_file(path, chunks, expected=candidate)
    return replace(report, operation_state="written", written=written)
