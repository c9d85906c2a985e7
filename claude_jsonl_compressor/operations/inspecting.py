"""`inspect`: the topology, where the tokens go, and what to do about it."""

from dataclasses import dataclass, field
from pathlib import Path

from ..findings import Finding
from ..options import Selection
from ..results import Result
from ..store import Environment
from ..topology import Mode, analyze
from ..transcript import open_transcript
from .files import explained_io
from .reports import Measure
from .sessions import SessionName, locate

_DEFAULTS = Selection()


@dataclass(frozen=True, kw_only=True)
class Inspection(Result):
    schema = "inspect"
    session: Path
    session_id: str
    mode: Mode
    manual_override: bool = field(metadata={"alias": "manualOverride"})
    leaf_uuid: str
    pointer_line: int | None
    size: Measure
    findings: list[Finding]


@explained_io()
def inspect(
    session: SessionName, selection: Selection = _DEFAULTS, *, env: Environment | None = None
) -> Inspection:
    path, env = locate(session, env)
    with open_transcript(path) as transcript:
        conversation = analyze(transcript, selection)
        return Inspection(
            session=path,
            session_id=conversation.session_id,
            mode=conversation.mode,
            manual_override=conversation.mode is Mode.MANUAL_OVERRIDE,
            leaf_uuid=conversation.leaf.uuid if conversation.leaf else "",
            pointer_line=conversation.pointer.record.line if conversation.pointer else None,
            size=Measure.of(conversation),
            findings=conversation.findings,
        )
