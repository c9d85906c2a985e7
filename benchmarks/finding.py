#!/usr/bin/env python3
"""How well `recall` and `search` find things, and what `search` costs.

`answers` asks questions in natural words, and counts those whose answer stands in the reply. The
questions are JSON: for each session's file name, a list of {"question", "terms"}. An answer stands
there when all its terms do, case and white space aside.

`cost` generates sessions, or copies yours under new ids, and measures `search` against the floor.
"""

import argparse
import json
import re
import sys
import tempfile
import uuid
from dataclasses import replace
from pathlib import Path

from speed import ROOT, Bench, floor, generate_projects

sys.path.insert(0, str(ROOT))

from claude_jsonl_compressor import Cut, DeterministicSummary, Environment, Options, Output
from claude_jsonl_compressor.operations.compress import compress
from claude_jsonl_compressor.operations.recall import recall, recall_text
from claude_jsonl_compressor.operations.search import search

FIRST_CHARACTERS = 6000
QUERIES = {
    "no match": "quokka",
    "a name": "module_17.py",
    "common words": "why did we keep the cache instead of the queue after the parser test error",
}
UUID = re.compile(rb'"[0-9a-f]{8}(?=-[0-9a-f]{4}-)')


def holds(text: str, terms: list[str]) -> bool:
    squeezed = "".join(text.lower().split())
    return all("".join(term.lower().split()) in squeezed for term in terms)


def answers(questions: Path, folder: Path, scratch: Path) -> None:
    env = replace(Environment.current(folder), cache_dir=scratch)
    columns = ("asked", f"first {FIRST_CHARACTERS}", "whole page", "search 1st", "in first 3")
    print(f"{'session':20}", *(f"{name:>11}" for name in columns), " mean size")
    totals = [0] * len(columns)
    for name, items in json.loads(questions.read_bytes()).items():
        options = Options(cut=Cut(target_ratio=0.05))
        compress(folder / name, DeterministicSummary(), Output(scratch / name), options)
        counts, size = [0] * len(columns), 0
        for item in items:
            text = recall_text(recall(scratch / name, item["question"]))
            found = [s.path.name for s in search(item["question"], limit=3, env=env).sessions]
            recalled = holds(text[:FIRST_CHARACTERS], item["terms"]), holds(text, item["terms"])
            marks = (True, *recalled, name in found[:1], name in found)
            counts, size = [a + b for a, b in zip(counts, marks, strict=True)], size + len(text)
        totals = [a + b for a, b in zip(totals, counts, strict=True)]
        print(f"{Path(name).stem:20}", *(f"{n:11}" for n in counts), f"{size // len(items):10,}")
    print(f"{'all':20}", *(f"{n:11}" for n in totals))


def copy_projects(root: Path, originals: list[Path], sessions: int) -> None:
    """With uuids of their own, so that no copy is taken for a fork."""
    for number in range(sessions):
        path = root / f"project-{number % 20}" / f"{uuid.UUID(int=number)}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        data = originals[number % len(originals)].read_bytes()
        path.write_bytes(UUID.sub(lambda m, n=number: m[0][:6] + b"%03x" % (n % 4096), data))


def cost(root: Path, scratch: Path) -> None:
    bench, paths = Bench(scratch), sorted(root.rglob("*.jsonl"))
    bench.measure("--help")  # Compiles the bytecode.
    size, least = sum(path.stat().st_size for path in paths), min(floor(paths), floor(paths))
    print(f"{len(paths):,} sessions: {size / 1e6:,.0f} MB, floor {least:.2f} s")

    def report(label: str, query: str, rounds: int = 1) -> None:
        cpu, megabytes = min(bench.measure("search", query, "--root", root) for _ in range(rounds))
        print(f"  {label:22} {cpu:6.2f} s {cpu / least:6.2f} x the floor {megabytes:5.0f} MB")

    report("first", QUERIES["a name"])
    index = sum(path.stat().st_size for path in scratch.rglob("search.sqlite3"))
    for label, query in QUERIES.items():
        report(f"later, {label}", query, 3)
    with paths[0].open("ab") as file:
        file.write(b'{"type":"tag","tag":"grown"}\n')
    report("after one grew", QUERIES["a name"])
    paths[1].unlink()
    report("after one was deleted", QUERIES["a name"])
    print(f"  index {index / 1e6:,.0f} MB, {index / size:.1%} of the sessions")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    asking = commands.add_parser("answers")
    asking.add_argument("questions", type=Path)
    asking.add_argument("folder", type=Path, help="holds the sessions")
    costing = commands.add_parser("cost")
    costing.add_argument("originals", type=Path, nargs="*", help="sessions to copy")
    costing.add_argument("--sessions", type=int, default=1000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch, root = Path(name), Path(name, "projects")
        if args.command == "answers":
            answers(args.questions, args.folder.absolute(), scratch)
            return
        if args.originals:
            copy_projects(root, args.originals, args.sessions)
        else:
            generate_projects(root, args.sessions)
        cost(root, scratch)


if __name__ == "__main__":
    main()
