"""`inspect`: the topology, where the tokens go, and what to do about it."""

import shlex
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..analytics.analysis import Advice, Analysis, Savings, analyze_context
from ..analytics.composition import Item, KindShare, Repeat, ToolShare
from ..analytics.gauge import Gauge
from ..checks import stuck_reason
from ..claude.store.environment import Environment, require_live_session
from ..claude.store.settings import project_of, read_settings
from ..claude.topology import Conversation, Mode, load
from ..claude.topology.conversation import refusal
from ..claude.transcript.reader import FOR_READING, open_transcript
from ..errors import CompressorError, require_at_least
from ..findings import Finding, Refusal
from ..history import Places, open_history
from ..masking import Masker
from ..options import Selection
from ..results import Result
from ..transaction.create import write_file
from .files import explained_io, require_safe_output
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
    compaction_risk: float = field(metadata={"alias": "compactionRisk"})
    """The context in use over the point of auto-compaction, from 0 to 1."""
    gauge: Gauge
    compaction_count: int
    by_kind: list[KindShare]
    """These tokens, and all below, are estimates. They add up to `size.estimated_tokens`."""
    by_tool: list[ToolShare]
    largest: list[Item]
    repeated: list[Repeat]
    savings: Savings
    advice: Advice
    html: Path | None
    findings: list[Finding]
    secrets_masked: int = 0
    """How many different passwords and keys were replaced by `[masked]`."""


@explained_io()
def inspect(
    session: SessionName,
    selection: Selection = _DEFAULTS,
    *,
    context_window: int | None = None,
    html: Path | None = None,
    show_secrets: bool = False,
    env: Environment | None = None,
) -> Inspection:
    """The window follows the model and the client's settings, unless `context_window` is given.

    With `html`, also write the page there.
    """
    require_at_least("--context-window", context_window, 1000)
    path, env = locate(session, env)
    masker = Masker(env.cache_dir, show=show_secrets)
    if html := html and env.absolute(html):
        require_safe_output(html, env, path)
    with open_transcript(path, shortcut=FOR_READING) as transcript:
        conversation = load(transcript, selection)
        if conversation.errors:
            raise _refusal(conversation)
        settings = read_settings(project_of(path, env), env)
        with open_history(conversation, Places(path, env.projects_dir)) as history:
            analysis = analyze_context(history, settings, context_window, masker)
        if html:
            _write_page(html, analysis, path, env, masker)
    stuck = [analysis.stuck] if analysis.stuck else []
    return Inspection(
        session=path,
        session_id=conversation.session_id,
        mode=conversation.mode,
        manual_override=conversation.mode is Mode.MANUAL_OVERRIDE,
        leaf_uuid=conversation.leaf.uuid if conversation.leaf else "",
        pointer_line=conversation.pointer.record.line if conversation.pointer else None,
        size=Measure.of(conversation),
        compaction_risk=analysis.gauge.risk,
        gauge=analysis.gauge,
        compaction_count=len(analysis.compactions.counted),
        by_kind=analysis.by_kind,
        by_tool=analysis.by_tool,
        largest=analysis.largest,
        repeated=analysis.repeated,
        savings=analysis.savings,
        advice=analysis.advice,
        html=html,
        findings=[*stuck, *conversation.findings, *analysis.gauge.warnings],
        secrets_masked=masker.count,
    )


def _refusal(conversation: Conversation) -> Refusal:
    """Under the damage's own code, but leading with what the API said of it."""
    plain, first = refusal(conversation), conversation.errors[0]
    if not (stuck := stuck_reason(conversation)):
        return plain
    message = stuck.message if first.message in stuck.message else f"{stuck.message} {plain.cause}"
    details = {name: value for name, value in plain.details.items() if name != "rule"}
    return Refusal(replace(first, message=message, remedy=plain.remedy), **details)


def advised_flags(advice: Advice, mode: Mode, leaf: str, can_fork: bool) -> list[str]:
    """What follows the command and the session. They leave the session itself as it is."""
    if advice.command == "validate":
        return []
    flags = ["--summarize-with", "claude"] if advice.command == "compress" else []
    flags += ["--resume-leaf", leaf] if mode is Mode.MANUAL_OVERRIDE else []
    flags += ["--preserve-physical-tail"] if mode is Mode.PHYSICAL_TAIL else []
    return [*flags, "--fork"] if can_fork else [*flags, "--output", "smaller.jsonl"]


def is_forkable(path: Path, env: Environment) -> bool:
    with suppress(CompressorError):
        require_live_session(path, env)
        return True
    return False


def _write_page(
    target: Path, analysis: Analysis, session: Path, env: Environment, masker: Masker
) -> None:
    from ..analytics.page import render_page
    from ..history.titles import title_of

    conversation, command = analysis.conversation, None
    if name := analysis.advice.command:
        leaf = conversation.leaf.uuid if conversation.leaf else ""
        flags = advised_flags(analysis.advice, conversation.mode, leaf, is_forkable(session, env))
        command = shlex.join(["claude-jsonl-compressor", name, str(session), *flags])
    title = masker.mask(title_of(session, conversation))
    page = render_page(analysis, title, command, masker.count)
    write_file(target, [page.encode(errors="replace")])
