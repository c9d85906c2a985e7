"""The user's words outlive any sequence of operations, ours and the client's."""

import random
import re
import uuid
from collections import Counter

import pytest

from claude_jsonl_compressor import (
    CompressorError,
    Cut,
    DeterministicSummary,
    Fork,
    Options,
    Replace,
    Summarize,
    TrimOptions,
    compress,
    recall,
    recap,
    repair,
    trim,
)
from tests.support.builder import Builder, filler
from tests.support.loading import (
    live_text,
    loaded,
    summary_text,
    words_beside_a_summary,
    words_in,
)
from tests.support.writer import write_summary
from tests.trim.cases import append

OPERATIONS = ["trim", "compress", "repair", "continue", "continue", "rewind", "compact"]
FIRST = "First of all, never push.\nNot even on Fridays: 绝对不要"
LABEL = re.compile(r"said\d{3}x")
ENTRY = re.compile(r"(?m)^\[(R\d+:L\d+)\][ \n](?:```\n)?(?:pin: )?[^\n]*?(said\d{3}x)")


class Life:
    """A session, and what was said in it, known without the code under test."""

    def __init__(self, home, seed):
        self.rng, self.path = random.Random(seed), home.install(b"", str(uuid.UUID(int=seed)))
        self.standing, self.rewound, self.anchors = [], [], {}
        self.count = self.writes = 0
        self.seen = Counter()
        b = self.builder(None)
        self.standing.append((b.user(FIRST), FIRST))
        b.assistant("Understood")
        self.go_on(b, 6)

    def live(self):
        return loaded(self.path.read_bytes()).records

    def builder(self, leaf):
        self.writes += 1
        b = Builder(self.path.stem, self.writes * 1000)
        b.leaf = leaf
        return b

    def go_on(self, b, turns):
        for _ in range(turns):
            b.user(text := self.words())
            self.standing.append((b.leaf, text))
            b.think("musing")
            b.parallel(filler(f"out{self.count}", 5000), "short")
            if self.rng.random() < 0.3:
                self.standing.append((b.queued(text := self.words()), text))
            b.assistant(f"Finished number {self.count} and checked it")
        b.pointer()
        append(b, self.path)

    def words(self):
        self.count += 1
        label = f"said{self.count:03}x"
        forms = [f"Do {label}"] * 4 + [f"pin: keep {label}", f"{label} {filler('paste', 2500)}"]
        return self.rng.choice(forms)

    def step(self):
        operation, live = self.rng.choice(OPERATIONS), self.live()
        prompts = [at for at, record in enumerate(live) if record.is_prompt]
        if operation == "continue":
            self.go_on(self.builder(live[-1].uuid), self.rng.randint(1, 5))
        elif operation == "compact":
            b = self.builder(live[-1].uuid)
            kept = live[prompts[-1] :] if prompts and self.rng.random() < 0.5 else []
            b.compact("A forgetful summary", [record.uuid for record in kept])
            b.assistant("Going on", parent=kept[-1].uuid if kept else b.leaf)
            self.go_on(b, 0)
        elif operation == "rewind" and prompts[1:]:
            at = self.rng.choice(prompts[1:])
            place = [uuid for uuid, _ in self.standing].index(live[at].uuid)
            self.rewound += [LABEL.search(text)[0] for _, text in self.standing[place:]]
            del self.standing[place:]
            self.go_on(self.builder(live[at - 1].uuid), 1)
        elif operation != "rewind":
            self.rewrite(operation)

    def rewrite(self, operation):
        to = self.rng.choice([Fork(), Replace(confirm_session_closed=True)])
        try:
            if operation == "trim":
                report = trim(self.path, to, TrimOptions(keep_recent=self.rng.randint(0, 6)))
            elif operation == "repair":
                b = self.builder(self.live()[-1].uuid)
                b.add(b'{"type":"user","torn')
                self.go_on(b, 1)
                self.check(words_beside_a_summary(self.path), "")
                report = repair(self.path, to)
            else:
                summary = self.rng.choice([DeterministicSummary(), Summarize(write_summary)])
                cut = Cut(summary_char_budget=self.rng.choice([5000, 60_000]))
                report = compress(self.path, summary, to, Options(cut=cut))
        except CompressorError as error:
            assert error.code == "nothing-to-gain", error
            return
        if isinstance(to, Fork):
            self.path.unlink()
        self.path = report.written.path
        if operation == "compress":
            summary = summary_text(self.path)
            self.check(summary, live_text(loaded(self.path.read_bytes())).replace(summary, ""))

    def check(self, text, tail):
        words = words_in(text)
        due = [said for _, said in self.standing if said not in tail]
        marked = {label for anchor, label in ENTRY.findall(words) if f"recall {anchor} " in words}
        absent = [s for s in due if s not in words and marked.isdisjoint(LABEL.findall(s))]
        assert len(absent) == sum(map(int, re.findall(r"\[… (\d+) messages cut", words)))
        assert all(s in words for s in due if s == FIRST or s.startswith("pin:"))
        others = [label for label in LABEL.findall(words) if f"keep {label}" not in words]
        assert others == sorted(others)
        assert set(self.rewound).isdisjoint(LABEL.findall(text + tail))
        assert max(Counter(LABEL.findall(words + tail)).values(), default=1) == 1
        self.anchors |= dict(ENTRY.findall(words))

    def check_anchors(self):
        """Every one that was ever handed out, however long ago."""
        standing = {found[0]: text for _, text in self.standing if (found := LABEL.search(text))}
        for anchor, label in self.rng.sample(
            sorted(self.anchors.items()), min(len(self.anchors), 12)
        ):
            if label in standing:
                assert recall(self.path, anchor=anchor).hits[0].text == standing[label]
            else:
                with pytest.raises(CompressorError, match="rewound"):
                    recall(self.path, anchor=anchor)


def live_a_life(home, seed):
    life = Life(home, seed)
    for _ in range(10):
        life.step()
        life.check(words_beside_a_summary(life.path), "")
    life.check(recap(life.path).text, "")
    life.rewrite("compress")
    life.check_anchors()


@pytest.mark.parametrize("seed", range(1, 26))
def test_any_sequence(home, seed):
    live_a_life(home, seed)
