"""`validate`: every finding about a session, with the rule that mends it."""

from dataclasses import dataclass, field
from pathlib import Path

from ..findings import Finding
from ..history.rounds import read_rounds
from ..options import Selection
from ..results import Result
from ..rewrite.repair.rules import all_findings
from ..store import Environment
from ..topology import Conversation, Mode, load
from ..topology.conversation import Leaf
from ..transcript import open_transcript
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
    """Errors, then warnings, then notes; each in the order of their lines."""
    candidate_leaves: list[Leaf]
    """For --resume-leaf; empty unless the choice of the leaf is at fault."""


@explained_io()
def validate(
    session: SessionName, selection: Selection = _AS_THE_CLIENT, *, env: Environment | None = None
) -> Validation:
    """Find damage, and change nothing. Damage is a result; only an unreadable file raises."""
    path, env = locate(session, env)
    with open_transcript(path) as transcript:
        read_rounds(transcript)  # Refuses a format that is newer than this release.
        conversation = load(transcript, selection)
        findings = ranked_findings(conversation)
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
        )


def ranked_findings(conversation: Conversation) -> list[Finding]:
    findings = all_findings(conversation)
    return sorted(findings, key=lambda f: (_SEVERITIES.index(f.severity), f.line or 0))
