"""`recap`: what matters of a session, told with no model."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from ..claude.store import Environment
from ..claude.topology import analyze
from ..claude.transcript import FOR_READING, open_transcript
from ..claude.transcript.tokens import utf8_size
from ..findings import Finding
from ..history.sources import Places
from ..history.stored import missing_history_findings
from ..history.timeline import open_timeline
from ..options import DEFAULT_RECAP_TOKENS, Selection, require_at_least
from ..recaps.appendix import Appendix
from ..recaps.sections import recap_sections
from ..results import Result
from ..text import paragraphs
from .files import explained_io
from .sessions import SessionName, locate

_AS_THE_CLIENT = Selection()
_INTRODUCTION = (
    "# Recap of a Claude Code session\n\n"
    "Put together by code, with no model. An anchor such as R{round}:L42 names a record, which "
    "`cjc recall {session} --anchor ANCHOR` prints whole. "
    '`cjc recall {session} "a question"` searches all of the session.'
)


@dataclass(frozen=True, kw_only=True)
class Recap(Result):
    schema = "recap"

    session: Path
    text: str
    estimated_tokens: int
    user_messages: int
    user_messages_shortened: int
    user_messages_left_to_recall: int
    findings: list[Finding]


@explained_io()
def recap(
    session: SessionName,
    selection: Selection = _AS_THE_CLIENT,
    *,
    target_estimated_tokens: int = DEFAULT_RECAP_TOKENS,
    backup_dir: Path | None = None,
    env: Environment | None = None,
) -> Recap:
    """The whole history in order, the user's own words and the ledger. Nothing is written."""
    require_at_least("--target-estimated-tokens", target_estimated_tokens, 1000)
    path, env = locate(session, env)
    places = Places(path, env.projects_dir, backup_dir and env.absolute(backup_dir))
    name = path.stem if path.parent.parent == env.projects_dir else shlex.quote(str(path))
    with open_transcript(path, shortcut=FOR_READING) as transcript:
        conversation = analyze(transcript, selection)
        with open_timeline(conversation, places) as timeline:
            introduction = _INTRODUCTION.format(round=timeline.present, session=name)
            room = int(target_estimated_tokens / transcript.estimator.dense_rate)
            room -= utf8_size(introduction) + 4
            appendix = Appendix.of(timeline).within(room // 2, utf8_size)
            room -= utf8_size(appendix.text)
            text = paragraphs(
                introduction, recap_sections(timeline, room, room, utf8_size), appendix.text
            )
    warnings = [finding for finding in conversation.findings if finding.severity == "warning"]
    return Recap(
        session=path,
        text=text,
        estimated_tokens=int(transcript.estimator.dense(text)),
        user_messages=len(appendix.words.messages),
        user_messages_shortened=appendix.words.shortened,
        user_messages_left_to_recall=appendix.words.left_out,
        findings=warnings + missing_history_findings(timeline),
    )
