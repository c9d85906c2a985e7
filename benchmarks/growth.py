#!/usr/bin/env python3
"""How CPU time grows from a session to one ten times its size. Linux only.

A machine's speed drifts, and the best of several short runs beats the best of several long ones
by luck alone. So the small session is repeated on the same core while the large one runs.
"""

import argparse
import os
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from make_session import SHAPES, make_session
from speed import Bench, Commands, commands_for


def growth(bench: Bench, label: str, small: Commands, large: Commands) -> float:
    with ThreadPoolExecutor(1) as pool:
        long_run = pool.submit(bench.measure, *large[label])
        short_runs = [bench.measure(*small[label])[0]]
        while not long_run.done():
            short_runs.append(bench.measure(*small[label])[0])
    return long_run.result()[0] / statistics.mean(short_runs)


def generated(folder: Path, shape: str, megabytes: float) -> Commands:
    make_session(path := folder / f"{megabytes}.jsonl", megabytes, shape)
    return commands_for(shape, path, path.with_suffix(".output"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--megabytes", type=float, default=50, help="of the small session")
    args = parser.parse_args()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for shape in args.shapes:
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(Path(scratch))
            bench.measure("--help")  # Compiles the bytecode.
            small, large = (generated(bench.home, shape, args.megabytes * n) for n in (1, 10))
            print(shape)
            for label in small:
                print(f"  {label:20} {growth(bench, label, small, large):5.1f} x", flush=True)


if __name__ == "__main__":
    main()
