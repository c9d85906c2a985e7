"""`validate`: every finding about a session, with the rule that mends it."""

from dataclasses import dataclass, field
from pathlib import Path

from ..checks.stuck import STUCK
from ..claude.store.environment import Environment
from ..claude.topology import Conversation, Mode, load
from ..claude.topology.conversation import Leaf
from ..claude.transcript.reader import open_transcript
from ..findings import Finding
from ..history.rounds import read_rounds
from ..history.sources import Places, missing_sources
from ..options import Selection
from ..repairs import Cure, all_findings, find_cure, rules_named
from ..results import Result
from .files import explained_io
from .reports import Measure
from .sessions import SessionName, locate

_AS_THE_CLIENT = Selection()
_SEVERITIES = ("error", "warning", "note")


@dataclass(frozen=True, kw_only=True)
class Validation(Result):
    """`ok` is false where there is an error."""

    schema = "validate"
    session: Path
    mode: Mode
    manual_override: bool = field(metadata={"alias": "manualOverride"})
    size: Measure
    errors: int
    warnings: int
    findings: list[Finding]
    """Why the session is stuck, if it is; then errors, warnings and notes, each by line."""
    candidate_leaves: list[Leaf]
    """For --resume-leaf; empty unless the choice of the leaf is at fault."""
    cure: Cure | None = None
    """The one `repair` that mends all that a rule can."""


@explained_io()
def validate(
    session: SessionName,
    selection: Selection = _AS_THE_CLIENT,
    *,
    backup_dir: Path | None = None,
    env: Environment | None = None,
) -> Validation:
    """Find damage, and change nothing. Damage is a result; only an unreadable file raises."""
    path, env = locate(session, env)
    with open_transcript(path) as transcript:
        rounds = read_rounds(transcript)  # Refuses a format that is newer than this release.
        conversation = load(transcript, selection)
        gone = missing_sources(
            rounds, Places(path, env.projects_dir, backup_dir and env.absolute(backup_dir))
        )
        findings = ranked_findings(conversation, *gone)
        cure = Cure.of(rules_named(findings))
        if selection == _AS_THE_CLIENT:  # Which is how `repair` reads it.
            cure, findings = find_cure(conversation, findings)
        severities = [finding.severity for finding in findings]
        needs_leaf = any(f.rule == "rewrite-pointer" or f.code == "leaf-unknown" for f in findings)
        return Validation(
            ok="error" not in severities,
            session=path,
            mode=conversation.mode,
            manual_override=conversation.mode is Mode.MANUAL_OVERRIDE,
            size=Measure.of(conversation),
            errors=severities.count("error"),
            warnings=severities.count("warning"),
            findings=findings,
            candidate_leaves=conversation.candidate_leaves() if needs_leaf else [],
            cure=cure,
        )


def ranked_findings(conversation: Conversation, *others: Finding) -> list[Finding]:
    findings = [*all_findings(conversation), *others]
    return sorted(
        findings, key=lambda f: (f.code != STUCK.code, _SEVERITIES.index(f.severity), f.line or 0)
    )
