"""CPU time of `validate` and `repair --scan-only` over the floor, and their peak memory.

The floor is SHA-256 plus orjson over every line, in the same run. Each figure is the best of three.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import orjson

COMMANDS = (("validate",), ("repair", "--scan-only"))
RUNS = 3


def floor(session: Path) -> float:
    start, digest = time.process_time(), hashlib.sha256()
    with session.open("rb", buffering=1 << 16) as file:
        for line in file:
            digest.update(line)
            with suppress(orjson.JSONDecodeError):
                orjson.loads(line)
    return time.process_time() - start


def cost(session: Path, command: tuple[str, ...]) -> tuple[float, float]:
    """CPU seconds and peak megabytes, as Linux counts them."""
    arguments = [sys.executable, "-m", "claude_jsonl_compressor", *command, str(session)]
    process = subprocess.Popen(arguments, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed on {session}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", nargs="+", type=Path)
    for session in parser.parse_args().sessions:
        least = min(floor(session) for _ in range(RUNS))
        print(f"{session.name}: {session.stat().st_size / 1e6:.0f} MB, floor {least:.2f} s")
        for command in COMMANDS:
            seconds, peak = min(cost(session, command) for _ in range(RUNS))
            print(f"  {' '.join(command):20} {seconds / least:.2f} x, {peak:.0f} MB")


if __name__ == "__main__":
    main()
