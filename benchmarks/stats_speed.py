#!/usr/bin/env python3
"""CPU time of `stats` over a projects folder, and of `inspect` on files, against the floor.

The floor is SHA-256 plus orjson over every line. Commands run as processes of their own, start-up
included, in a scratch home and with bytecode cached, as it is once installed.
With no argument, 1,000 sessions of 2 MB are generated and removed.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import orjson
from make_session import make_session

PROGRAM = (sys.executable, "-m", "claude_jsonl_compressor")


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


def environment(home: Path) -> dict[str, str]:
    names = ("HOME", "CLAUDE_CONFIG_DIR", "XDG_CACHE_HOME", "XDG_STATE_HOME", "PYTHONPYCACHEPREFIX")
    folders = {name: str(home / name.lower()) for name in names}
    return os.environ | folders | {"PYTHONDONTWRITEBYTECODE": ""}


def measure(home: Path, *arguments: str | Path) -> tuple[float, float]:
    """CPU seconds, and peak megabytes."""
    process = subprocess.Popen(
        [*PROGRAM, *arguments],
        env=environment(home),
        stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments[0]} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6


def generate(root: Path, sessions: int, megabytes: float) -> None:
    for seed in range(sessions):
        path = root / f"project-{seed % 20}" / "new"
        path.parent.mkdir(parents=True, exist_ok=True)
        # Only a session of over 3 MB has a compaction, so a fifth are large.
        size = megabytes * (0.5 if seed % 5 else 3)
        path.rename(path.with_name(f"{make_session(path, size, 'compacted', seed)}.jsonl"))


def benchmark(target: Path, home: Path, rounds: int) -> None:
    """The best of several rounds on both sides, since other work on a machine only adds time."""
    paths = sorted(target.rglob("*.jsonl")) if target.is_dir() else [target]
    commands: dict[str, tuple[str | Path, ...]] = {"start-up": ("--version",)}
    if target.is_dir():
        stats = ("stats", "--days", "0", "--root", target)
        commands |= {"stats, first run": stats, "stats, unchanged": stats}
    else:
        commands["inspect"] = ("inspect", target)
        commands["inspect --html"] = ("inspect", target, "--html", home / "page.html")
    measure(home, "stats")  # Compiles the bytecode.
    floors, results = [], []
    for _ in range(rounds):
        for index in home.rglob("stats.sqlite3"):
            index.unlink()
        floors.append(floor(paths))
        results.append({label: measure(home, *words) for label, words in commands.items()})
    least, size = min(floors), sum(path.stat().st_size for path in paths)
    print(f"{target.name}: files {len(paths):,}, {size / 1e6:,.0f} MB, floor {least:.2f} s")
    for label in commands:
        cpu, megabytes = min(result[label] for result in results)
        print(f"  {label:18} {cpu:6.2f} s  {cpu / least:6.3f} x the floor  {megabytes:4.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="*", help="projects folders, or session files")
    parser.add_argument("--sessions", type=int, default=1000)
    parser.add_argument("--megabytes", type=float, default=2, help="of the mean session")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as scratch:
        generated = Path(scratch) / "generated"
        if not args.paths:
            generate(generated, args.sessions, args.megabytes)
        for number, target in enumerate(args.paths or [generated]):
            benchmark(target, Path(scratch) / f"home-{number}", args.rounds)


if __name__ == "__main__":
    main()
