#!/usr/bin/env python3
"""CPU time and peak memory of whole commands, against the floor measured in the same run.

The floor is SHA-256 plus orjson over every line. Each figure is the best of several rounds on both
sides, since other work on a machine only adds time. Generated sessions go in a temporary folder.
With --against, another checkout runs each command at the same time on the same core, so that both
share its noise; the ratio is the median of the rounds.
"""

import argparse
import hashlib
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import orjson
from make_session import SHAPES, make_session

ROOT = Path(__file__).resolve().parents[1]
WRITTEN = Path("written")  # In the scratch home of each checkout.
KEYWORDS = ("webpack", "migration", "timeout")  # From rare to common.
Commands = dict[str, tuple[str | Path, ...]]


class Cost(NamedTuple):
    seconds: float  # Of CPU, start-up included.
    megabytes: float  # At the peak.


def floor(paths: list[Path]) -> float:
    start = time.process_time()
    for path in paths:
        digest = hashlib.sha256()
        with path.open("rb", buffering=1 << 16) as file:
            for line in file:
                digest.update(line)
                try:  # noqa: SIM105 - a context manager on each line would raise the floor
                    orjson.loads(line)
                except orjson.JSONDecodeError:
                    pass
    return time.process_time() - start


def commands_for(shape: str, path: Path, output: Path) -> Commands:
    commands: Commands = {
        "inspect": ("inspect", path),
        "validate": ("validate", path),
        "repair --scan-only": ("repair", path, "--scan-only"),
        "compress": ("compress", path, "--deterministic-summary", "--output", output),
        "trim": ("trim", path, "--output", output),
        "pack --split": ("pack", path, "--split", "--output", output.with_suffix(".md")),
        "compactions": ("compactions", path),
        "recap": ("recap", path),
        "hook": ("hook", path),
        "recall": ("recall", path, "retry timeout"),
    }
    if shape != "compacted":  # Elsewhere a pack has too many parts, and nothing is to be recalled.
        del commands["pack --split"], commands["recall"]
    if shape == "small-records":  # All talk, so a trim has nothing to gain.
        del commands["trim"]
    return commands


@dataclass(frozen=True)
class Bench:
    home: Path
    rounds: int = 1
    cap_megabytes: int | None = None
    only: tuple[str, ...] = ()
    checkout: Path = ROOT
    against: Path | None = None

    def measure(self, *arguments: str | Path) -> Cost:
        cost = self.attempt(*arguments)
        return cost or sys.exit(f"{arguments[0]} failed")

    def attempt(self, *arguments: str | Path) -> Cost | None:
        names = (
            "HOME",
            "CLAUDE_CONFIG_DIR",
            "XDG_CACHE_HOME",
            "XDG_STATE_HOME",
            "PYTHONPYCACHEPREFIX",
        )
        folders = {name: str(self.home / name.lower()) for name in names}
        event = b""
        if arguments[0] == "hook":  # It takes its session on standard input.
            given = {"hook_event_name": "SessionStart", "source": "compact"}
            event = orjson.dumps(given | {"transcript_path": str(arguments[1])})
            arguments = arguments[:1]
        process = subprocess.Popen(
            [sys.executable, "-m", "claude_jsonl_compressor", *arguments],
            cwd=self.checkout,
            env=os.environ | folders | {"PYTHONDONTWRITEBYTECODE": ""},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            preexec_fn=self._apply_cap if self.cap_megabytes else None,
        )
        assert process.stdin
        with process.stdin:
            process.stdin.write(event)
        _, status, usage = os.wait4(process.pid, 0)
        unit = 1 if sys.platform == "darwin" else 1024
        cost = Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)
        return None if status else cost

    def _afresh(self, words: tuple[str | Path, ...]) -> Cost | None:
        shutil.rmtree(self.home / WRITTEN, ignore_errors=True)
        (self.home / WRITTEN).mkdir(parents=True)
        return self.attempt(*(self.home / w if isinstance(w, Path) else w for w in words))

    def _apply_cap(self) -> None:
        assert self.cap_megabytes
        resource.setrlimit(resource.RLIMIT_AS, (self.cap_megabytes * 10**6,) * 2)

    def compare(self, title: str, paths: list[Path], commands: Commands) -> None:
        chosen = {k: v for k, v in commands.items() if not self.only or v[0] in self.only}
        if not chosen:
            return
        sides = self._sides()
        for side in sides:
            side.measure("--help")  # Compiles the bytecode.
        floors = []
        costs: dict[str, list[list[Cost]]] = {label: [[] for _ in sides] for label in chosen}
        for _ in range(self.rounds):
            for index in self.home.rglob("stats.sqlite3"):
                index.unlink()
            floors.append(floor(paths))
            for label, words in chosen.items():
                with ThreadPoolExecutor() as pool:
                    found = pool.map(Bench._afresh, sides, [words] * len(sides))
                for side_costs, cost in zip(costs[label], found, strict=True):
                    side_costs += [cost] if cost else []
        least, size = min(floors), sum(path.stat().st_size for path in paths)
        print(f"{title}: {size / 1e6:,.0f} MB, floor {least:.2f} s")
        for label, found_by_side in costs.items():
            print(f"  {label:20} {_row(least, *found_by_side)}", flush=True)
        if any(len(ours) < self.rounds for ours, *_ in costs.values()):
            sys.exit("A command failed.")

    def session(self, title: str, path: Path) -> None:
        self.compare(title, [path], commands_for(title, path, WRITTEN / "output.jsonl"))

    def folder(self, root: Path) -> None:
        stats = ("stats", "--days", "0", "--root", root)
        paths = sorted(root.rglob("*.jsonl"))
        self.compare(f"{len(paths):,} sessions", paths, {"stats": stats, "stats, unchanged": stats})
        if not self.only or "search" in self.only:
            self.warm_search(root, paths)

    def warm_search(self, root: Path, paths: list[Path]) -> None:
        """One word, with the index up to date, as in all but the first search of a day."""
        searches: Commands = {f"search {w}": ("search", w, "--root", root) for w in KEYWORDS}
        for side in self._sides():
            side.measure(*next(iter(searches.values())))
        self.compare(f"{len(paths):,} indexed sessions", paths, searches)

    def _sides(self) -> list["Bench"]:
        if not self.against:
            return [self]
        return [self, replace(self, home=self.home / "against", checkout=self.against)]


def _row(floor_seconds: float, ours: list[Cost], theirs: list[Cost] | None = None) -> str:
    if not ours:
        return "failed"
    cpu, megabytes = min(ours)
    row = f"{cpu:6.2f} s {cpu / floor_seconds:6.2f} x the floor {megabytes:5.0f} MB"
    if not theirs:
        return row if theirs is None else f"{row}   the other checkout failed"
    other = min(theirs)
    ratio = statistics.median(a.seconds / b.seconds for a, b in zip(ours, theirs, strict=False))
    return (
        f"{row}   {ratio:5.2f} x its {other.seconds:.2f} s,"
        f" {megabytes / other.megabytes:.2f} x its {other.megabytes:.0f} MB"
    )


def generate_projects(root: Path, sessions: int) -> Path:
    """Of 2 MB on average. Only one of over 3 MB has a compaction, so a fifth are large."""
    for seed in range(sessions):
        path = root / f"project-{seed % 20}" / "new"
        path.parent.mkdir(parents=True, exist_ok=True)
        name = make_session(path, 1 if seed % 5 else 6, "compacted", seed)
        path.rename(path.with_name(f"{name}.jsonl"))
    return root


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="*", help="sessions, or projects folders")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=[], help="to generate")
    parser.add_argument("--megabytes", nargs="+", type=float, default=[500])
    parser.add_argument("--sessions", type=int, help="generate this many, for `stats`")
    parser.add_argument("--only", nargs="+", default=[], metavar="COMMAND")
    parser.add_argument("--cap-megabytes", type=int, help="limit the address space")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="to compare with")
    args = parser.parse_args()
    if args.against and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(
            Path(scratch), args.rounds, args.cap_megabytes, tuple(args.only), ROOT, args.against
        )
        for path in map(Path.absolute, args.paths):
            bench.folder(path) if path.is_dir() else bench.session(path.stem, path)
        for shape in args.shapes:
            for megabytes in args.megabytes:
                make_session(generated := Path(scratch, "generated.jsonl"), megabytes, shape)
                bench.session(shape, generated)
                generated.unlink()
        if args.sessions:
            bench.folder(generate_projects(Path(scratch, "projects"), args.sessions))


if __name__ == "__main__":
    main()
