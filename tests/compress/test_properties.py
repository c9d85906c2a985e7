"""Properties over generated session trees."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.builder import ZERO, Builder, filler
from tests.support.cli import run
from tests.support.client import resume

MOVES = [
    "prompt",
    "reply",
    "think",
    "call",
    "parallel",
    "queued",
    "progress",
    "side",
    "pointer",
    "rewind",
    "compact",
    "sidechain",
]
moves = st.lists(st.tuples(st.sampled_from(MOVES), st.integers(0, 9)), min_size=5, max_size=50)
flags = st.tuples(
    st.sampled_from(["0.05", "0.3", "0.9"]).map(lambda ratio: ["--target-ratio", ratio]),
    st.sampled_from([[], ["--drop-thinking"], ["--min-recent-records", "7"]]),
).map(lambda parts: parts[0] + parts[1])


class Tree(Builder):
    """Keeps its own account of which markers are live, and which a rewind killed."""

    def __init__(self, script):
        super().__init__()
        self.live, self.dead, self.forks = [], [], []
        self.turns(2)
        for move, number in script:
            getattr(self, f"do_{move}")(number)
        self.do_prompt(0)
        self.do_reply(0)

    def mark(self, kind="other"):
        self.live.append(f"M_{kind}_{self._next()}_")
        return self.live[-1]

    def do_prompt(self, _):
        self.forks.append((self.leaf, len(self.live)))
        self.side("queue-operation", content=(words := self.mark("typed")))
        self.snapshot(self.user(words))

    def do_reply(self, _):
        self.assistant(self.mark())

    def do_think(self, _):
        self.think(self.mark(), response=(response := f"r{self.count}"))
        self.assistant(self.mark(), response=response)

    def do_call(self, size):
        self.exchange("Edit", {"file_path": self.mark()}, self.mark() + filler("x", size * 400))

    def do_parallel(self, count):
        self.parallel(*(self.mark() + filler("p", 500) for _ in range(2 + count % 3)))
        self.assistant(self.mark())

    def do_queued(self, _):
        self.queued(self.mark("typed"))
        self.assistant(self.mark())

    def do_progress(self, _):
        self.node("progress", data={})

    def do_side(self, number):
        self.add(b"" if number == 0 else {"type": "api-request-blob", "message": self.live[-1:]})

    def do_pointer(self, _):
        self.pointer(lastPrompt="".join(self.live[-1:]))

    def do_sidechain(self, _):
        leaf = self.leaf
        self.dead.append(f"M_side_{self._next()}_")
        self.user(self.dead[-1], parent=None, isSidechain=True)
        self.leaf = leaf

    def do_rewind(self, number):
        if self.forks:
            index = number % len(self.forks)
            (self.leaf, count), self.forks = self.forks[index], self.forks[:index]
            self.dead += self.live[count:]
            del self.live[count:]
            self.pointer(ZERO, explicit=True)
            self.do_prompt(0)

    def do_compact(self, number):
        self.live, self.forks = [], []
        preserved = (
            [self.user(self.mark("typed")), self.assistant(self.mark())] if number % 2 else []
        )
        self.compact(f"Earlier work {filler('s', 900)}", preserved)
        self.turns(2, f"after{self.count}_")


def compress_tree(tree, folder, options):
    """Everything that was printed or written, and the report; None if there was no gain."""
    source, output = tree.write(folder / "source.jsonl"), folder / "out" / "session.jsonl"
    packed = run("pack", source, "--output", folder / "out" / "pack.md", *options)
    done = run(
        "compress", source, "--deterministic-summary", "--output", output, "--json", *options
    )
    report = json.loads(done.out)
    assert report["ok"] or report["code"] == "nothing-to-gain", report
    files = "".join(path.read_text() for path in folder.glob("out/*"))
    assert set(re.findall(r"M_\w+?_\d+_", packed.out + packed.err + done.out + files)).isdisjoint(
        tree.dead
    )
    return (report, output) if report["ok"] else None


def tool_ids(text):
    return sorted(re.findall(r'"id":"(toolu_\d+)"', text)), sorted(
        re.findall(r'"tool_use_id":"(toolu_\d+)"', text)
    )


@settings(max_examples=100)
@given(moves, flags)
def test_fates_bytes_dead_branches_and_exchanges(tmp_path_factory, script, options):
    tree = Tree(script)
    if not (done := compress_tree(tree, tmp_path_factory.mktemp("tree"), options)):
        return
    report, output = done
    text, source_lines = output.read_text(), tree.data().decode().split("\n")[:-1]

    assert sum(report["fates"].values()) == len(source_lines)
    table = output.with_name("session.jsonl.report.md").read_text().partition("| Fate |")[2]
    spans = [
        span.split("-")
        for row in re.findall(r"\| ([\d, -]+) \|\n", table)
        for span in row.split(", ")
    ]
    listed = [n for span in spans for n in range(int(span[0]), int(span[-1]) + 1)]
    assert sorted(listed) == list(range(1, len(source_lines) + 1))

    def unlinked(line):
        return re.sub(r'^\{"parentUuid":[^,]*', "", line)

    copies = [line for line in text.split("\n")[:-2] if "jsonlCompressor" not in line]
    assert len(copies) == report["fates"]["kept"]
    assert set(map(unlinked, copies)) <= set(map(unlinked, source_lines))

    calls, results = tool_ids(text)
    assert calls == results
    replies = [re.findall(r'"id":"((?:msg_|r)\d+)"', x) for x in (text, "\n".join(source_lines))]
    if "--drop-thinking" not in options:
        assert all(replies[0].count(reply) == replies[1].count(reply) for reply in replies[0])
    assert all(marker in text for marker in tree.live if "typed" in marker)


@settings(max_examples=12)
@given(moves, flags)
def test_the_client_sends_the_whole_tail_and_nothing_dead(tmp_path_factory, script, options):
    tree = Tree(script)
    if done := compress_tree(tree, tmp_path_factory.mktemp("tree"), options):
        sent = resume(done[1])
        assert sorted(sent.tool_calls) == tool_ids(done[1].read_text())[0]
        assert not any(marker in sent.text for marker in tree.dead)
        assert all(marker in sent.text for marker in tree.live if "typed" in marker)
        assert tree.live[-1] in sent.text
