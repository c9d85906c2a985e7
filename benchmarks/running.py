#!/usr/bin/env python3
"""What a question costs the process of a running session, after the file has grown. Linux only.

Each session is cut short, asked once, and then given back its end piece by piece. After each piece
comes a new query or a compaction, and directly after that the floor and a fresh `cjc recall`, so
that they share the machine's noise. Figures are medians of CPU time, and of its ratios.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from compaction_cost import write_question
from make_session import make_session
from speed import ROOT, Bench, floor

QUERIES = (
    "why did the test fail",
    "retry timeout",
    "which config was decided",
    "cache order",
    "what does the parser return",
    "request handler error",
    "schema",
    "why keep the index",
)
MOST_APPENDED = 1_000_000


class Worker:
    def __init__(self, scratch: Path) -> None:
        home = dict.fromkeys(("HOME", "CLAUDE_CONFIG_DIR", "PYTHONPYCACHEPREFIX"), str(scratch))
        self.process = subprocess.Popen(
            [sys.executable, ROOT / "bin" / "cjc", "hook", "--mod"],
            env=os.environ | home | {"PYTHONDONTWRITEBYTECODE": ""},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._status = Path(f"/proc/{self.process.pid}")

    def cost(self, question: str) -> float:
        assert self.process.stdout
        before = self._seconds()
        print(question, file=self.process.stdin, flush=True)
        if "text" not in json.loads(said := self.process.stdout.readline()):
            sys.exit(f"The worker said: {said[:300]}")
        time.sleep(0.1)  # It tidies up after it has answered.
        return self._seconds() - before

    def megabytes(self) -> float:
        return int((self._status / "status").read_text().split("VmHWM:")[1].split()[0]) / 1000

    def _seconds(self) -> float:
        return int((self._status / "schedstat").read_text().split()[0]) / 1e9


def cut_into_pieces(path: Path, count: int) -> list[bytes]:
    """Take whole lines off the file's end, and return them."""
    size = path.stat().st_size
    step = min(size // 200, MOST_APPENDED)
    with path.open("r+b") as file:
        file.seek(size - step * count)
        file.readline()
        end = file.tell()
        pieces = [file.read(step) + file.readline() for _ in range(count)]
        file.truncate(end)
    return pieces


def compare(session: Path, scratch: Path) -> None:
    path = Path(shutil.copyfile(session, scratch / "growing.jsonl"))
    bench, worker = Bench(scratch), Worker(scratch)
    recalls, compactions = [], []
    with worker.process, ProcessPoolExecutor(1) as pool:
        for at, piece in enumerate(cut_into_pieces(path, 2 * len(QUERIES))):
            with path.open("ab") as file:
                file.write(piece)
            if at % 2:
                pool.submit(write_question, path, scratch / "question").result()
                cost = worker.cost((scratch / "question").read_text())
                compactions.append((cost, cost / floor([path])))
            else:
                asked = {"ask": "recall", "input": {"query": (query := QUERIES[at // 2])}}
                cost = worker.cost(json.dumps(asked | {"session": str(path)}))
                least, fresh = floor([path]), bench.measure("recall", path, query).seconds
                recalls.append((cost, cost / fresh, cost / least))
        megabytes = worker.megabytes()
        pool.shutdown()  # Its process holds the worker's input open too.
    print(
        f"{session.stem:18}",
        "recall {:.3f} s, {:.3f} x a fresh one, {:.2f} x the floor;".format(*_medians(recalls)),
        "compaction {:.3f} s, {:.2f} x the floor;".format(*_medians(compactions)),
        f"{megabytes:.0f} MB",
        flush=True,
    )


def _medians(rows: Sequence[tuple[float, ...]]) -> Iterator[float]:
    """The first question of each kind reads all that it needs, and is left out."""
    return map(statistics.median, zip(*rows[1:], strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=Path, nargs="*")
    parser.add_argument("--megabytes", type=float, help="generate the `compacted` shape too")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for session in args.sessions:
            compare(session.absolute(), Path(scratch))
        if args.megabytes:
            make_session(generated := Path(scratch, "compacted.jsonl"), args.megabytes, "compacted")
            compare(generated, Path(scratch))


if __name__ == "__main__":
    main()
