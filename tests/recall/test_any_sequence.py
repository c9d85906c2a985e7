"""After any sequence of operations, every anchor recalls its original, and nothing rewound."""

import json
import re
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from claude_jsonl_compressor.claude.topology import load
from claude_jsonl_compressor.claude.topology.cut import NothingToGain
from claude_jsonl_compressor.claude.transcript.reader import open_transcript
from claude_jsonl_compressor.operations.compress import DeterministicSummary, compress
from claude_jsonl_compressor.operations.destinations import Fork, Replace
from claude_jsonl_compressor.operations.recall import recall
from claude_jsonl_compressor.operations.trim import trim
from claude_jsonl_compressor.options import Cut, Options
from claude_jsonl_compressor.rewrite.trim import TrimOptions
from tests.support.builder import Builder, filler
from tests.support.cli import records
from tests.trim.cases import STUB, append

OPERATIONS = ["trim", "compress", "compress --trim-tail", "continue", "rewind", "compact"]
STEPS = st.tuples(st.sampled_from(OPERATIONS), st.booleans(), st.integers(0, 5))


class Life:
    """A session, and what we know of it without asking the code under test."""

    def __init__(self, home):
        self.path = home.install(b"", Path(tempfile.mkdtemp()).name)
        self.originals, self.sources, self.standing, self.rewound = {}, {}, [], []
        self.turns = self.writes = 0
        self.extend(None, 4)

    def live(self):
        with open_transcript(self.path) as transcript:
            return [transcript.body(record) for record in load(transcript).records]

    def builder(self, leaf):
        self.writes += 1
        session = Builder(self.live()[-1]["sessionId"] if leaf else "s", self.writes * 1000)
        session.leaf = leaf
        return session

    def save(self, session):
        self.originals |= {line["uuid"]: line for line in session.lines}
        append(session, self.path)

    def extend(self, leaf, count):
        session = self.builder(leaf)
        for _ in range(count):
            self.turns += 1
            label = f"t{self.turns:03}x"
            self.standing.append((session.user(f"Do {label}"), label))
            session.think(f"musing-{label}")
            session.exchange("Write", {"file_path": "/f", "content": filler(f"in-{label}", 900)})
            session.parallel(filler(f"out-{label}", 4000), "short")
            session.assistant("Done")
        self.save(session)

    def step(self, operation, variant, number):
        live = self.live()
        prompts = [r for r in live if r["uuid"] in dict(self.standing)]
        if operation == "continue":
            self.extend(live[-1]["uuid"], number % 3 + 1)
        elif operation == "compact":
            session = self.builder(live[-1]["uuid"])
            kept = live[live.index(prompts[-1]) :] if variant and prompts else []
            session.compact("By the client", [record["uuid"] for record in kept])
            session.assistant("Going on", parent=kept[-1]["uuid"] if kept else session.leaf)
            self.save(session)
        elif operation == "rewind":
            if len(prompts) > 1:
                prompt = prompts[1:][number % (len(prompts) - 1)]
                at = [uuid for uuid, _ in self.standing].index(prompt["uuid"])
                self.rewound += [label for _, label in self.standing[at:]]
                del self.standing[at:]
                self.extend(live[live.index(prompt) - 1]["uuid"], 1)
        else:
            self.rewrite(operation, variant, number)

    def rewrite(self, operation, fork, number):
        source, to = records(self.path), Fork() if fork else Replace(confirm_session_closed=True)
        cut = Cut(trim_tail="tail" in operation, min_recent_records=number * 5 or None)
        try:
            if operation == "trim":
                report = trim(self.path, to, TrimOptions(keep_recent=number))
            else:
                report = compress(self.path, DeterministicSummary(), to, Options(cut=cut))
        except NothingToGain:
            return
        self.sources[report.round] = source
        if fork:
            self.path.unlink()
        self.path = report.written.path
        for record in records(self.path):
            self.originals.setdefault(record.get("uuid"), record)

    def check_anchor(self, anchor, uuid):
        record = json.loads(recall(self.path, anchor=anchor, raw=True).hits[0].text)
        assert record["uuid"] == uuid
        assert record["message"]["content"] == self.originals[uuid]["message"]["content"]


@settings(max_examples=30)
@given(st.lists(STEPS, min_size=3, max_size=8))
def test_anchors_recall_their_originals_and_rewound_text_stays_out(home, steps):
    life = Life(home)
    for step in steps:
        life.step(*step)
    for record in life.live():
        text = json.dumps(record.get("message"))
        if not record.get("isCompactSummary"):
            for anchor in STUB.findall(text):
                life.check_anchor(anchor, record["uuid"])
            continue
        for number, line in set(re.findall(r"R(\d+):L(\d+)", text)):
            life.check_anchor(
                f"R{number}:L{line}", life.sources[int(number)][int(line) - 1]["uuid"]
            )
    for label in life.rewound:
        found = recall(life.path, label)
        assert (found.total, found.still_in_session) == (0, 0)
    # Nothing is lost either: each standing turn is in the session, or among the hits.
    for word in ("musing-t", "out-t"):
        found = recall(life.path, word, limit=50)
        own = [hit for hit in found.hits if hit.speaker != "summary"]
        live = [r for r in life.live() if not r.get("isCompactSummary")]
        present = sum(word in json.dumps(record.get("message")) for record in live)
        assert len(own) + present == len(life.standing)
