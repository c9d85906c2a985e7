#!/usr/bin/env python3
"""What a question costs the process of a running session, after the file has grown. Linux only.

Each session is cut short, asked once, and then given back its end piece by piece. After each piece
comes a new query or a compaction. Figures are medians of CPU time, beside the best fresh
`cjc recall` and the best floor of the same run.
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
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from compaction_cost import write_question
from make_session import make_session
from speed import ROOT, Bench, floor

QUERIES = ("why did the test fail", "retry timeout", "which config was decided", "cache order")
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
    step = min(size // 100, MOST_APPENDED)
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
    fresh = min(bench.measure("recall", path, query).seconds for query in QUERIES[1:])
    least = min(floor([path]) for _ in range(2))
    recalls, compactions = [], []
    with worker.process, ProcessPoolExecutor(1) as pool:
        for at, piece in enumerate(cut_into_pieces(path, 2 * len(QUERIES))):
            with path.open("ab") as file:
                file.write(piece)
            if at % 2:
                pool.submit(write_question, path, scratch / "question").result()
                compactions.append(worker.cost((scratch / "question").read_text()))
            else:
                asked = {"ask": "recall", "input": {"query": QUERIES[at // 2]}}
                recalls.append(worker.cost(json.dumps(asked | {"session": str(path)})))
        megabytes = worker.megabytes()
        pool.shutdown()  # Its process holds the worker's input open too.
    recall, compaction = statistics.median(recalls[1:]), statistics.median(compactions[1:])
    print(
        f"{session.stem:18} recall {recall:.3f} s, {recall / fresh:.2f} x a fresh one,"
        f" {recall / least:.2f} x the floor; compaction {compaction:.3f} s,"
        f" {compaction / least:.2f} x the floor; {megabytes:.0f} MB",
        flush=True,
    )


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
