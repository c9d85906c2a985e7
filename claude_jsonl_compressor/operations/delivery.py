"""The one road from a plan to its destination: render, check, install, report."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ..checks import check_output
from ..findings import FindingKind
from ..fingerprint import Fingerprint, file_signature, read_chunks
from ..history.rounds import read_rounds
from ..plan import Plan, render
from ..progress import listener
from ..rewrite.identity import fork_title, with_identity
from ..store import (
    copy_side_state,
    require_closed,
)
from ..topology import Conversation, Mode, load
from ..transaction import (
    create_fork,
    deferred_interrupts,
    replace_session,
    write_file,
)
from ..transcript import Role, read_transcript
from ..transcript.errors import SourceRewritten
from .destinations import DryRun, Fork, Output, Replace
from .files import OutputIsInput
from .reports import Measure, R, Written, inactive_digest, save_reports
from .route import Route

FORK_LIMIT = FindingKind(
    "fork-limit", "warning", "Not all of the session's side state is the fork's own."
)
_IN_MEMORY = 16 << 20
_CHUNKS_PER_REPORT = 20_000


def deliver(
    route: Route,
    source: Conversation,
    plan: Plan,
    report_type: Callable[..., R],
    judge: Callable[[Conversation], None],
) -> R:
    """`report_type` takes the fields of `RewriteReport`. `judge` may refuse the rendered output."""
    title = None
    if isinstance(route.destination, Fork):
        title = fork_title(source, route.operation, route.path.stem)
    plan = with_identity(plan, route.session_id, title)
    if isinstance(route.destination, Output):
        _require_no_source(route.path, source)
    with _rendered(plan) as spool:
        output = load(read_transcript(spool, None, plan.source.estimator, plan.twin_of))
        check_output(plan, source, output)
        judge(output)
        report = report_type(**report_fields(route, source, plan, output))
        if isinstance(route.destination, DryRun):
            return report
        plan.source.file.close()  # Windows cannot replace an open file.
        with deferred_interrupts():
            report = _install(route, report, read_chunks(spool))
            return save_reports(report, route.reports, plan.fates)


def _require_no_source(path: Path, source: Conversation) -> None:
    for earlier in read_rounds(source.transcript) if path.is_file() else ():
        if earlier.source.is_prefix_of(path):
            raise OutputIsInput(
                f"{path} is the source of round {earlier.number}, which `recall` reads.",
                remedy="Choose another path.",
            )


def report_fields(
    route: Route, source: Conversation, plan: Plan, output: Conversation
) -> dict[str, Any]:
    return {
        "operation": route.operation,
        "operation_state": "dry-run",
        "session": route.session,
        "mode": source.mode,
        "manual_override": source.mode is Mode.MANUAL_OVERRIDE,
        "before": Measure.of(source),
        "after": Measure.of(output),
        "fates": plan.fate_counts(),
        "inactive_sha256": inactive_digest(plan),
        "checkpoints_kept": sum(r.role is Role.CHECKPOINT for r in output.transcript.records),
        "findings": [*(f for f in source.findings if f.severity != "error"), *plan.notes],
        "written": Written(output.session_id),
    }


@contextmanager
def _rendered(plan: Plan) -> Iterator[IO[bytes]]:
    """In a file with no name, so that a refusal leaves nothing anywhere."""
    small = plan.source.fingerprint.size < _IN_MEMORY
    with io.BytesIO() if small else tempfile.TemporaryFile(buffering=1 << 16) as spool:
        chunks, total = render(plan), 2 * len(plan.steps)
        for done in range(0, total, _CHUNKS_PER_REPORT):
            spool.writelines(islice(chunks, _CHUNKS_PER_REPORT))
            if done:
                listener().advance("Writing", done, total)
        spool.writelines(chunks)
        spool.flush()
        yield spool


def _install(route: Route, report: R, chunks: Iterator[bytes]) -> R:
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
