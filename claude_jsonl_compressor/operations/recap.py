"""`recap`: what matters of a session, told with no model."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from ..claude.store.environment import Environment
from ..claude.store.subagents import thread_of
from ..claude.topology import analyze
from ..claude.transcript.reader import FOR_READING, open_transcript
from ..claude.transcript.tokens import utf8_size
from ..errors import require_at_least
from ..findings import Finding
from ..history import open_history
from ..history.sources import Places
from ..history.stored import missing_history_findings
from ..masking import Masker, masked_note
from ..options import DEFAULT_RECAP_TOKENS, Selection
from ..recaps.budget import Budget
from ..recaps.recap import RecapOptions, write_recap
from ..recaps.secrets import learn_secrets
from ..results import Result
from ..text import paragraphs, printable
from .files import explained_io, require_safe_output
from .sessions import SessionName, locate, warn_of_unreadable

_AS_THE_CLIENT = Selection()
_NOTE_BYTES = 60  # For the line that says how many secrets were masked.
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
    output: Path | None = None
    """The file that it was written to."""
    estimated_tokens: int
    user_messages: int
    user_messages_shortened: int
    user_messages_left_to_recall: int
    findings: list[Finding]
    secrets_masked: int = 0
    """How many different passwords and keys were replaced by `[masked]`."""


@explained_io()
def recap(
    session: SessionName,
    selection: Selection = _AS_THE_CLIENT,
    *,
    target_estimated_tokens: int = DEFAULT_RECAP_TOKENS,
    output: Path | None = None,
    backup_dir: Path | None = None,
    show_secrets: bool = False,
    env: Environment | None = None,
) -> Recap:
    """Tell where things stand, the story and the working set. Secrets are masked."""
    require_at_least("--target-estimated-tokens", target_estimated_tokens, 1000)
    path, env = locate(session, env)
    if output := output and env.absolute(output):
        require_safe_output(output, env, path)
    masker = Masker(env.cache_dir, show=show_secrets)
    places = Places(path, env.projects_dir, backup_dir and env.absolute(backup_dir))
    name = path.stem if path.parent.parent == env.projects_dir else shlex.quote(str(path))
    thread = thread_of(path)
    with open_transcript(path, shortcut=FOR_READING, thread=thread, hashed=False) as transcript:
        conversation = analyze(transcript, selection)
        warn_of_unreadable(transcript)
        if output:
            from .destinations import require_no_source

            require_no_source(output, conversation)
        with open_history(conversation, places) as history:
            introduction = _INTRODUCTION.format(round=history.present, session=name)
            budget = Budget.of_tokens(target_estimated_tokens, transcript.estimator)
            budget = budget.less(utf8_size(introduction) + 4 + _NOTE_BYTES)
            written = write_recap(history, [], budget, RecapOptions())
            text = paragraphs(introduction, written.text)
            if not show_secrets:
                learn_secrets(masker, history, text, written.sources)
    text = paragraphs(masker.mask(text), *masked_note(masker.count))
    if output:
        from ..transaction.create import write_file

        write_file(output, [printable(text).encode(errors="replace"), b"\n"])
    warnings = [finding for finding in conversation.findings if finding.severity == "warning"]
    return Recap(
        session=path,
        text=text,
        output=output,
        estimated_tokens=int(transcript.estimator.dense(text)),
        user_messages=len(written.words.messages),
        user_messages_shortened=written.words.shortened,
        user_messages_left_to_recall=written.words.left_out,
        findings=warnings + missing_history_findings(history),
        secrets_masked=masker.count,
    )
