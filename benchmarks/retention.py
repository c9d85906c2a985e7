#!/usr/bin/env python3
"""What of a session is still in the real client's request after compression. Needs no model.

Tool facts are read from the request that the client sends for the untouched session, not with the
product's own ledger. The summary is the deterministic one, so this is the floor that code assures.
"""

import argparse
import re
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from claude_jsonl_compressor import CompressorError, DeterministicSummary, Output, compress
from claude_jsonl_compressor.claude.topology import load
from claude_jsonl_compressor.claude.transcript.reader import open_transcript
from claude_jsonl_compressor.claude.transcript.record import Flag
from claude_jsonl_compressor.history import open_history
from claude_jsonl_compressor.history.sources import Places
from tests.support.client import Sent, resume

KINDS = ("messages", "files", "commits", "failing")
COMMAND_START = 150
NEVER_RAN = ("The user doesn't", "<tool_use_error>")


def squeezed(text: str) -> str:
    return " ".join(text.split())


def users_messages(session: Path) -> set[str]:
    """From the start of the session, through every compaction in the file.

    Without our own framing of images, commands and answers, which the tail does not have.
    """
    with open_transcript(session) as transcript:
        with open_history(load(transcript), Places(session, session.parent)) as history:
            present = history.session
        spoken = [transcript.words(r) for r in present.records if r.flags & Flag.PERSON]
    framing = r"(?m)^\[image\]$|\A[/!]\S*|^Asked: .*? Answered: | Note: "
    return {squeezed(part) for words in spoken for part in re.split(framing, words)} - {""}


def tool_facts(sent: Sent) -> tuple[set[str], set[str], set[str]]:
    calls = {block["id"]: block for block in sent.blocks if block["type"] == "tool_use"}
    files, commits, failing = set[str](), set[str](), set[str]()
    for result in (block for block in sent.blocks if block["type"] == "tool_result"):
        call, output = calls[result["tool_use_id"]], str(result.get("content"))
        if call["name"] in ("Edit", "MultiEdit", "Write") and not result.get("is_error"):
            files.add(squeezed(call["input"]["file_path"]))
        if command := squeezed(call["input"].get("command", "")):
            if "commit" in command:
                commits.update(re.findall(r"(?m)^\[\S+ ([0-9a-f]{7,})\] ", output))
            failed = result.get("is_error") and not output.startswith(NEVER_RAN)
            (failing.add if failed else failing.discard)(command[:COMMAND_START])
    return files, commits, failing


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=Path, nargs="+")
    totals, falls = [[0, 0] for _ in KINDS], []
    print(f"{'session':20}", *(f"{kind:>9}" for kind in KINDS), "  characters sent")
    for session in parser.parse_args().sessions:
        before = resume(session)
        if before.compacted_first:  # Its request is for a summary, and still holds the history.
            print(f"({session.stem} is compacted at once when untouched)")
        with tempfile.TemporaryDirectory() as scratch:
            try:
                compress(session.absolute(), DeterministicSummary(), Output(Path(scratch, "out")))
            except CompressorError as error:
                print(f"{session.stem:20} {error.code}")
                continue
            after = resume(Path(scratch, "out"))
        text, cells = squeezed(after.text), []
        all_facts = (users_messages(session), *tool_facts(before))
        for facts, total in zip(all_facts, totals, strict=True):
            kept = sum(fact in text for fact in facts)
            total[:] = total[0] + kept, total[1] + len(facts)
            cells.append(f"{f'{kept}/{len(facts)}':>9}")
        falls.append(1 - after.characters / before.characters)
        print(f"{session.stem:20}", *cells, f"{before.characters:10,} -> {after.characters:,}")
    print(f"{'all':20}", *(f"{f'{kept}/{count}':>9}" for kept, count in totals))
    print(f"fall in characters sent: median {statistics.median(falls):.1%}, ", end="")
    print(f"from {min(falls):.1%} to {max(falls):.1%}")


if __name__ == "__main__":
    main()
