"""The one road from a plan to its destination: render, check, install, report."""

import io
import json
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, Self, TypeVar

from ..checks import check_output
from ..errors import CompressorError
from ..findings import FindingKind
from ..fingerprint import Fingerprint, read_chunks
from ..options import require
from ..plan import Plan, render
from ..progress import listener
from ..rewrite.identity import with_identity
from ..store import (
    Environment,
    copy_side_state,
    require_closed,
    require_live_session,
    require_outside_config,
)
from ..text import one_line
from ..topology import Conversation, Mode, load
from ..transaction import (
    create_fork,
    deferred_interrupts,
    next_backup_path,
    replace_session,
    write_file,
)
from ..transcript import Role, read_transcript
from ..transcript.errors import SourceRewritten
from ..transcript.parsing import as_text
from ..transcript.speech import person_words
from .destinations import Destination, DryRun, Fork, Output, Replace
from .files import require_safe_output
from .reports import Measure, RewriteReport, Written, inactive_digest, markdown

R = TypeVar("R", bound=RewriteReport)

FORK_LIMIT = FindingKind(
    "fork-limit", "warning", "Not all of the session's side state is the fork's own."
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_IN_MEMORY = 16 << 20
_CHUNKS_PER_REPORT = 20_000
_TITLES = (("custom-title", "customTitle"), ("ai-title", "aiTitle"))
_DONE = {"compress": "compressed", "trim": "trimmed", "repair": "repaired"}


class ConfirmationMissing(CompressorError):
    """Replacing a session needs --confirm-session-closed."""

    code = "confirmation-missing"


class ReportFailed(CompressorError):
    """The session was written, but its report could not be."""

    code = "report-failed"
    exit_status = 3


def require_replaceable(session: Path, confirmed: bool, env: Environment) -> None:
    if not confirmed:
        raise ConfirmationMissing(
            "A client that stays open across a replacement can lose the history.",
            remedy="Close the session and pass --confirm-session-closed.",
        )
    require_live_session(session, env)
    require_closed(session, env)


@dataclass(frozen=True, slots=True)
class Route:
    """A destination that has passed its guards, before any long work is done."""

    operation: str
    session: Path
    destination: Destination
    env: Environment
    path: Path | None  # The file that will be written.
    session_id: str | None  # To write over `sessionId`.
    source_home: Path  # Where the source's bytes will be found afterwards.
    reports: Path | None  # Their common stem.
    identity: tuple[int, ...] = ()  # Of the session, before it was read.

    @classmethod
    def to(
        cls,
        destination: Destination,
        operation: str,
        session: Path,
        env: Environment,
        *inputs: Path,
    ) -> Self:
        new_id = destination.target_session_id
        require(
            new_id is None or bool(_UUID.fullmatch(new_id)), "--target-session-id must be a uuid."
        )
        if isinstance(destination, DryRun):
            return cls(operation, session, destination, env, None, new_id, session, None)
        if isinstance(destination, Output):
            path = env.absolute(destination.path)
            for target in (path, *_report_paths(path)):
                require_safe_output(target, env, session, *inputs)
            return cls(
                operation,
                session,
                destination,
                env,
                path,
                new_id,
                session,
                path,
                _identity(session),
            )
        if isinstance(destination, Fork):
            require_live_session(session, env)
            new_id = new_id or str(uuid.uuid4())
            path = session.with_name(f"{new_id}.jsonl")
        else:
            require_replaceable(session, destination.confirm_session_closed, env)
            # A repair changes no byte that it does not name.
            named = _UUID.fullmatch(session.stem) and operation != "repair"
            path, new_id = session, new_id or (session.stem if named else None)
        work = env.absolute(destination.work_dir or env.state_dir / "reports")
        stem = work / f"{path.stem}.{datetime.now(UTC):%Y%m%dT%H%M%S.%f}.{operation}"
        require_outside_config(stem, env)
        backups = destination.backup_dir and env.absolute(destination.backup_dir)
        destination = replace(destination, backup_dir=backups)
        return cls(
            operation,
            session,
            destination,
            env,
            path,
            new_id,
            next_backup_path(path, backups),
            stem,
        )


def _identity(session: Path) -> tuple[int, ...]:
    status = session.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def deliver(
    route: Route,
    source: Conversation,
    plan: Plan,
    report_type: Callable[..., R],
    judge: Callable[[Conversation], None],
) -> R:
    """`report_type` takes the fields of `RewriteReport`. `judge` may refuse the rendered output."""
    title = _fork_title(route, source) if isinstance(route.destination, Fork) else None
    plan = with_identity(plan, route.session_id, title)
    with _rendered(plan) as spool:
        output = load(read_transcript(spool, None, plan.source.estimator, plan.twin_of))
        check_output(plan, source, output)
        judge(output)
        report = report_type(**report_fields(route, source, plan, output))
        if route.path is None or route.reports is None:
            return report
        plan.source.file.close()  # Windows cannot replace an open file.
        with deferred_interrupts():
            report = _install(route, route.path, report, read_chunks(spool))
            return _with_reports(report, route.reports, plan)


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


def _fork_title(route: Route, source: Conversation) -> str:
    """Not the picker's title, which may fall back on a prompt that was rewound."""
    transcript = source.transcript
    named = {r.type: r for r in transcript.records if r.role is Role.STATE}
    titles = [transcript.body(named[t]).get(member) for t, member in _TITLES if t in named]
    prompts = (person_words(transcript.body(r)) for r in source.records if r.is_prompt)
    title = next(filter(None, chain(map(as_text, titles), prompts)), route.session.stem[:8])
    title = re.sub(rf" \((?:{'|'.join(_DONE.values())}) [0-9a-f]+\)$", "", title)
    return f"{one_line(title, 80)} ({_DONE[route.operation]} {(route.session_id or '')[:4]})"


def _install(route: Route, path: Path, report: R, chunks: Iterator[bytes]) -> R:
    source = Fingerprint(report.before.bytes, report.before.sha256)
    candidate = Fingerprint(report.after.bytes, report.after.sha256)
    written, destination = replace(report.written, path=path), route.destination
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
    if _identity(route.session) != route.identity and not source.is_prefix_of(route.session):
        raise SourceRewritten("The session was rewritten while it was read.", remedy="Run again.")
    write_file(path, chunks, expected=candidate)
    return replace(report, operation_state="written", written=written)


def _report_paths(stem: Path) -> tuple[Path, Path]:
    return stem.with_name(f"{stem.name}.report.md"), stem.with_name(f"{stem.name}.validation.json")


def _with_reports(report: R, stem: Path, plan: Plan) -> R:
    for_people, for_programs = _report_paths(stem)
    report = replace(
        report, written=replace(report.written, report=for_people, validation=for_programs)
    )
    try:
        write_file(for_people, [markdown(report, plan.fates).encode(errors="replace")])
        write_file(for_programs, [json.dumps(report.to_json(), indent=1).encode(), b"\n"])
    except (CompressorError, OSError) as error:
        backup = report.written.backup
        raise ReportFailed(
            f"{report.written.path} was written, but its report could not be: {error}",
            remedy=f"The old bytes are in {backup}." if backup else "",
            operation_state="committed-report-failed",
            source_sha256=report.before.sha256,
            output_sha256=report.after.sha256,
            backup=str(backup) if backup else None,
        ) from error
    return report
