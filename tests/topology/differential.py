"""Seeded sessions in mixed shapes, each loaded by us and resumed by the real client.

    python -m tests.topology.differential FIRST_SEED COUNT

A session agrees if the client sends the texts of our live conversation and no others, with the
calls and the turns in our order, and does so again after a trim. We may refuse a session only
where the client loses history, and the rule that we name must bring that back.
"""

import os
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.cli import run
from tests.support.client import resume
from tests.support.loading import loaded, markers
from tests.support.scratch import Home
from tests.topology.mixed_sessions import MixedSession

_SPOKEN = re.compile(r"M_(?:ask|done|summary)\d+")


def disagreement(session, folder):
    """In words; empty where there is none."""
    source, trimmed = session.write(folder / "source.jsonl"), folder / "out" / "trimmed.jsonl"
    conversation, sent = loaded(session.data()), resume(source)
    if conversation.errors:
        refusal, lost = conversation.errors[0], sent
        source = folder / "repaired" / "session.jsonl"
        flags = ["--rule", refusal.rule]
        if refusal.rule == "rewrite-pointer":
            flags += ["--resume-leaf", conversation.candidate_leaves()[0].uuid]
        if run("repair", folder / "source.jsonl", *flags, "--output", source).status:
            return f"refused with {refusal.code}, which no rule mends"
        conversation, sent = loaded(source.read_bytes()), resume(source)
        if markers(sent.text) <= markers(lost.text):
            return f"refused with {refusal.code}, though the client lost nothing"
        session.shapes.append(f"refused: {refusal.code}")
    if faults := [f.code for f in conversation.findings if f.severity != "note"]:
        return f"found {faults}"
    if difference := _difference(conversation, sent):
        return difference
    done = run("trim", source, "--output", trimmed, "--keep-recent", 1000)
    if done.status:
        return f"the trim failed: {done.err}"
    difference = _difference(conversation, resume(trimmed))
    return difference and f"after a trim, {difference}"


def _difference(conversation, sent):
    live, raw = conversation.records, conversation.transcript.raw
    made = [call for record in live for call in record.calls]
    paired = {call for record in live for call in record.results}.intersection(made)
    # The client loads half an exchange, and leaves it out of the request.
    whole = (r for r in live if r.tokens and paired.issuperset(r.calls + r.results))
    ours = b"\n".join(map(raw, whole)).decode()
    if odd := markers(ours) ^ markers(sent.text):
        return f"only we load {odd & markers(ours)}, only the client {odd - markers(ours)}"
    if [call for call in made if call in paired] != sent.tool_calls:
        return f"the calls are {made}, and the client's {sent.tool_calls}"
    if _SPOKEN.findall(ours) != _SPOKEN.findall(sent.text):
        return f"the turns are {_SPOKEN.findall(ours)}, the client's {_SPOKEN.findall(sent.text)}"
    return ""


def main(first, count):
    shapes, failures = Counter(), 0
    for seed in range(first, first + count):
        session = MixedSession(seed)
        with tempfile.TemporaryDirectory() as scratch:
            os.environ.update(Home.create(Path(scratch, "home")).env)
            if found := disagreement(session, Path(scratch)):
                failures += 1
                print(f"seed {seed} ({' '.join(session.shapes)}): {found}", flush=True)
        shapes.update(set(session.shapes))
    print(f"{count} sessions, {failures} in disagreement. Sessions by shape: {dict(shapes)}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
