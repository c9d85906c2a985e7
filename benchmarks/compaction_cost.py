#!/usr/bin/env python3
"""What our part of a compaction inside the client costs, beside `validate` and the floor."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from make_session import make_session
from speed import ROOT, Cost, floor


def write_question(session: Path, path: Path) -> None:
    """As the mod would ask it."""
    sys.path.insert(0, str(ROOT))
    from claude_jsonl_compressor.claude.topology import load
    from claude_jsonl_compressor.claude.transcript.reader import open_transcript
    from claude_jsonl_compressor.claude.transcript.record import Flag

    with open_transcript(session) as transcript:
        rows = [
            [r.uuid, r.type, ""]
            for r in load(transcript).records
            if r.is_message and not r.flags & Flag.META
        ]
    question = {"ask": "compact", "session": str(session), "at": 0, "rows": rows}
    settings = {
        "kind": "recap",
        "option": "recap",
        "trigger": "manual",
        "context": {"window": 200_000},
    }
    path.write_text(json.dumps(question | settings))


def cost(scratch: Path, expected: str, *arguments: str | Path) -> Cost:
    home = dict.fromkeys(("HOME", "CLAUDE_CONFIG_DIR", "PYTHONPYCACHEPREFIX"), str(scratch))
    with (scratch / "question").open() as question, (scratch / "answer").open("w") as answer:
        process = subprocess.Popen(
            [sys.executable, ROOT / "bin" / "cjc", *arguments],
            env=os.environ | home | {"PYTHONDONTWRITEBYTECODE": ""},
            stdin=question,
            stdout=answer,
        )
        usage = os.wait4(process.pid, 0)[2]
    if expected not in (said := (scratch / "answer").read_text()):
        sys.exit(f"{arguments[0]} said: {said[:300]}")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e6)


def compare(session: Path, scratch: Path, rounds: int) -> None:
    with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts at that of this process.
        pool.submit(write_question, session, scratch / "question").result()
    ours, validations, floors = [], [], []
    for _ in range(rounds):
        ours.append(cost(scratch, '"text"', "hook", "--mod"))
        validations.append(cost(scratch, '"ok"', "validate", session, "--json").seconds)
        floors.append(floor([session]))
    seconds, megabytes = min(ours)
    print(
        f"{session.stem:18} {seconds:5.2f} s {seconds / min(validations):5.2f} x validate"
        f" {seconds / min(floors):7.2f} x the floor {megabytes:4.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=Path, nargs="*")
    parser.add_argument("--megabytes", type=float, help="generate the `compacted` shape too")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for session in args.sessions:
            compare(session.absolute(), Path(scratch), args.rounds)
        if args.megabytes:
            make_session(generated := Path(scratch, "compacted.jsonl"), args.megabytes, "compacted")
            compare(generated, Path(scratch), args.rounds)


if __name__ == "__main__":
    main()
