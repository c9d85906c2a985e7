"""The one road from a plan to its destination: render, check, publish, report."""

import io
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

from ..checks.output import ClosingPromise, Promise, check_output
from ..checks.stuck import unsendable
from ..claude.store.registry import require_closed
from ..claude.store.side_state import copy_side_state
from ..claude.topology import Conversation, Mode, load
from ..claude.transcript.errors import SourceRewritten
from ..claude.transcript.reader import read_transcript
from ..claude.transcript.record_types import Role
from ..findings import FindingKind
from ..fingerprint import Fingerprint, file_signature, read_chunks
from ..history import open_history
from ..history.side_files import side_files
from ..history.sources import Places
from ..plan import Plan, render
from ..progress import listener
from ..rewrite.forks import closed, closing_records, fork_title, with_identity
from ..transaction.create import create_fork, write_file
from ..transaction.interrupts import deferred_interrupts
from ..transaction.replace import replace_session
from .destinations import DryRun, Fork, Output, Replace, Route, require_no_source
from .reports import Measure, R, Written, inactive_digest, save_reports
from .sessions import keeping_backups

_IN_MEMORY = 16 << 20
_CHUNKS_PER_REPORT = 20_000
FORK_LIMIT = FindingKind(
    "fork-limit", "warning", "Not everything kept beside the session goes with the fork."
)


def deliver(
    route: Route,
    source: Conversation,
    plan: Plan,
    report_type: Callable[..., R],
    judge: Callable[[Conversation], None],
    promise: Promise,
) -> R:
    """`report_type` takes the fields of `RewriteReport`. `judge` may refuse the rendered output."""
    route.require_nothing_stranded(source)
    title = None
    if isinstance(route.destination, Fork):
        title = fork_title(source, route.operation, route.path.stem, route.session)
    plan = with_identity(plan, route.session_id, title)
    if isinstance(route.destination, Output):
        require_no_source(route.path, source)
    with ExitStack() as spools:
        spool = spools.enter_context(_rendered(plan))
        output = load(read_transcript(spool, None, plan.source.estimator))
        findings = check_output(plan, source, output, promise)
        if route.operation != "repair":  # Its report lists all that remains.
            plan.notes.extend(unsendable(output, findings))
        judge(output)
        if _forks_own_session(route) and (closing := closing_records(output)):
            plan, unclosed = closed(plan, closing), output
            spool = spools.enter_context(_rendered(plan))
            output = load(read_transcript(spool, None, plan.source.estimator))
            check_output(plan, unclosed, output, ClosingPromise())
        report = report_type(**report_fields(route, source, plan, output))
        if isinstance(route.destination, DryRun):
            return report
        # A repair may bring back calls that the source had stranded.
        files = _files_for_fork(route, output if route.operation == "repair" else source)
        plan.source.file.close()  # Windows cannot replace an open file.
        with deferred_interrupts():
            report = _publish(route, report, read_chunks(spool), files)
            return save_reports(report, route.reports, plan.fates)


def _forks_own_session(route: Route) -> bool:
    is_own = route.env.own_session == route.session.stem
    return is_own and isinstance(route.destination, Fork) and route.operation != "repair"


def _files_for_fork(route: Route, conversation: Conversation) -> dict[Path, Path]:
    if not isinstance(route.destination, Fork):
        return {}
    places = Places(route.session, route.env.projects_dir, route.destination.backup_dir)
    with open_history(conversation, places) as history:
        return side_files(history)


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
    """Render the plan into a file with no name, so that a refusal leaves nothing anywhere."""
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


def _publish(route: Route, report: R, chunks: Iterator[bytes], files: Mapping[Path, Path]) -> R:
    report = replace(report, written=replace(report.written, path=route.path))
    destination = route.destination
    if not isinstance(destination, Fork | Replace):
        return _write(route, report, chunks)
    with keeping_backups(route.session, destination.backup_dir, route.env):
        if isinstance(destination, Fork):
            return _fork(route, report, chunks, files)
        return _replace(route, report, chunks)


def _replace(route: Route, report: R, chunks: Iterator[bytes]) -> R:
    done = replace_session(
        route.path,
        source=_fingerprint(report.before),
        chunks=chunks,
        candidate=_fingerprint(report.after),
        lock_dir=route.env.state_dir / "locks",
        backup_dir=route.destination.backup_dir,
        precondition=lambda: require_closed(route.path, route.env),
    )
    written = replace(report.written, **asdict(done))
    return replace(report, operation_state="committed", written=written)


def _fork(route: Route, report: R, chunks: Iterator[bytes], files: Mapping[Path, Path]) -> R:
    side = copy_side_state(route.session, route.path, route.env, files)
    try:
        backup = create_fork(
            route.path,
            chunks=chunks,
            candidate=_fingerprint(report.after),
            original=route.session,
            source=_fingerprint(report.before),
            backup_dir=route.destination.backup_dir,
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
        raise SourceRewritten(
            "The session was rewritten while it was read.", remedy="Run the command again."
        )
    write_file(route.path, chunks, expected=_fingerprint(report.after))
    return replace(report, operation_state="written")


def _fingerprint(measure: Measure) -> Fingerprint:
    return Fingerprint(measure.bytes, measure.sha256)
