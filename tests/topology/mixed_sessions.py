"""A seeded session that mixes the shapes which real ones have. Every text is a marker."""

import random

from tests.support.builder import ZERO, Builder
from tests.support.loading import loaded
from tests.topology.shapes import MISSING, mod_compaction, replay, stamp


class MixedSession(Builder):
    def __init__(self, seed):
        super().__init__()
        self.random, self.shapes = random.Random(seed), []
        self.live_turns = []  # The uuids of each turn that a compaction could keep.
        self.may_replay = True
        if self.random.random() < 0.15:
            self.shapes.append("starts_on_a_result")
            self.result("toolu_elsewhere", self.mark("out"), parent=MISSING)
            self.assistant(self.mark("done"))
            self.may_replay = False
        self.one_turn()
        events = [
            *[self.one_turn] * 4,
            *[self.rewind, self.client_compaction, self.compaction_by_a_mod] * 2,
            self.bridged_gap,
            self.replayed,
            self.withdrawn_prompt,
            self.side_chatter,
        ]
        for _ in range(self.random.randint(3, 9)):
            self.do(self.random.choice(events))
        if self.random.random() < 0.08:
            self.do(self.wide_gap)
        self.do(self.random.choice([self.one_turn] * 3 + [self.withdrawn_prompt, self.killed]))
        self.side("api-request-blob", message="padding " * 4000)  # So that a trim has a gain.

    def do(self, shape):
        self.shapes.append(shape.__name__)
        shape()

    def mark(self, kind):
        return f"M_{kind}{self._next()}"

    def hook(self):
        members = {"hookName": "PostToolUse:Bash", "hookEvent": "PostToolUse", "toolUseID": "x"}
        self.attachment("hook_additional_context", content=[self.mark("hook")], **members)

    def one_turn(self):
        start = len(self.lines)
        self.user(self.mark("ask"))
        replies = [self.single, self.side_by_side, self.streamed, self.result_first]
        for _ in range(self.random.randint(0, 2)):
            self.do(self.random.choice(replies))
        self.assistant(self.mark("done"))
        if self.random.random() < 0.25:
            self.shapes.append("lines_swapped")
            at = self.random.randrange(start, len(self.lines) - 1)
            self.lines.insert(at, self.lines.pop(at + 1))
        written = [r for r in self.lines[start:] if r["type"] != "progress" and "uuid" in r]
        self.live_turns.append([r["uuid"] for r in sorted(written, key=lambda r: r["timestamp"])])
        if self.random.random() < 0.6:
            self.pointer()

    def a_call(self, **fields):
        return self.call(arguments={"command": self.mark("call")}, **fields), self.leaf

    def single(self):
        response = self.mark("id").lower()
        if self.random.random() < 0.5:
            self.assistant(self.mark("text"), response=response)
        call, caller = self.a_call(response=response)
        if self.random.random() < 0.3:
            self.node("progress", data={"output": self.mark("progress")})
        self.result(call, self.mark("out"), parent=caller)
        self.random.choice([self.hook, lambda: self.queued(self.mark("typed")), int, int])()

    def side_by_side(self):
        response = self.mark("id").lower()
        calls = [self.a_call(response=response) for _ in range(self.random.randint(2, 4))]
        self.random.shuffle(calls)
        for call, caller in calls:
            self.result(call, self.mark("out"), parent=caller)
            if self.random.random() < 0.25:
                self.hook()

    def streamed(self):
        """The first tool is done before the reply's next call arrives."""
        response = self.mark("id").lower()
        for _ in range(2):
            self.result(self.a_call(response=response)[0], self.mark("out"))

    def result_first(self):
        """Up to two results are written before the calls that they answer."""
        start, response = len(self.lines), self.mark("id").lower()
        calls = [self.a_call(response=response) for _ in range(self.random.randint(1, 2))]
        for call, caller in self.random.sample(calls, len(calls)):
            self.result(call, self.mark("out"), parent=caller)
        moved = [
            self.lines.pop(start + len(calls)) for _ in range(self.random.randint(1, len(calls)))
        ]
        at = start + self.random.randrange(len(calls))
        self.lines[at:at] = moved

    def rewind(self):
        if len(self.live_turns) > 1:
            at = self.random.randrange(1, len(self.live_turns))
            prompt, self.live_turns = self.live_turns[at][0], self.live_turns[:at]
            conversation = loaded(self.data())
            self.leaf = conversation.graph.parent_of(conversation.graph.nodes[prompt])
            self.pointer(ZERO, explicit=True)
        self.one_turn()

    def newest_turns(self):
        self.may_replay = False
        return self.live_turns[len(self.live_turns) - self.random.randint(0, 2) :]

    def client_compaction(self):
        self.live_turns = self.newest_turns()
        kept = [uuid for turn in self.live_turns for uuid in turn]
        self.compact(self.mark("summary"), kept)
        if kept and self.random.random() < 0.5:
            self.leaf = kept[-1]
        self.one_turn()

    def compaction_by_a_mod(self):
        turns = self.newest_turns()
        built = [self.mark("summary")] * (not turns or self.random.random() < 0.7)
        rows = iter(
            mod_compaction(self, *built, *(u for turn in turns for u in turn))[len(built) :]
        )
        self.live_turns = [[next(rows) for _ in turn] for turn in turns]
        self.one_turn()

    def gap(self, seconds):
        """The turn's last reply was never written."""
        self.user(self.mark("ask"))
        before = self.assistant(self.mark("done"))
        lost = f"0badc0de{self.leaf[8:]}"
        if self.random.random() < 0.5:
            lost = stamp(self, self.node("progress", lost, data={}), seconds / 2, before)
        stamp(self, self.node("system", lost, subtype="stop_hook_summary"), seconds, before)
        self.live_turns, self.may_replay = [], False
        self.one_turn()

    def bridged_gap(self):
        self.gap(self.random.choice([0, 0.3, 2, 5]))

    def wide_gap(self):
        self.gap(self.random.choice([5.001, 9]))

    def replayed(self):
        if self.may_replay:
            self.may_replay = False
            self.pointer(ZERO, explicit=True)
            replay(self, [uuid for turn in self.live_turns for uuid in turn])
            self.live_turns = []
        self.one_turn()

    def withdrawn_prompt(self):
        fork = self.leaf
        self.user(self.mark("ask"))
        if self.random.random() < 0.5:
            self.hook()
        self.node("system", fork, subtype="away_summary", content="Away")
        self.pointer()

    def side_chatter(self):
        leaf = self.leaf
        self.user(self.mark("side"), parent=None, isSidechain=True)
        self.assistant(self.mark("side"), isSidechain=True)
        self.side("queue-operation", operation="enqueue", content=self.mark("queued"))
        self.leaf = leaf

    def killed(self):
        self.user(self.mark("ask"))
        self.do(self.random.choice([self.single, self.side_by_side, self.result_first]))
