#!/usr/bin/env python3
"""The token estimate against the growth of the API's own `usage` figures in real sessions.

A step is the records from one reply up to the next. Steps are left out where the context fell or
the model changed, since no estimate of added records can explain those.
"""

import argparse
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from claude_jsonl_compressor.claude.topology import Conversation, load
from claude_jsonl_compressor.claude.transcript.reader import open_transcript


def steps(conversation: Conversation) -> list[tuple[int, int]]:
    """Each step's estimated and real growth."""
    found, stale = [], set(conversation.graph.preserved)
    response, model, context, added = "", "", 0, 0
    for record in conversation.records:
        if record.context and record.response != response and record.uuid not in stale:
            now = conversation.transcript.body(record)["message"].get("model")
            if context and now == model and record.context > context:
                found.append((added, record.context - context))
            response, model, context, added = record.response, now, record.context, 0
        added += record.tokens
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", type=Path, nargs="+")
    whole, single = [], []
    for path in parser.parse_args().sessions:
        with open_transcript(path) as transcript:
            pairs = steps(load(transcript))
        if pairs:
            estimate, real = map(sum, zip(*pairs, strict=True))
            whole.append(estimate / real - 1)
            single += [abs(guess / truth - 1) for guess, truth in pairs]
            print(f"{path.stem:24} {estimate:9,} estimated {real:9,} real {whole[-1]:+7.1%}")
    print(f"sessions: median error {statistics.median(map(abs, whole)):.1%}, ", end="")
    print(f"from {min(whole):+.1%} to {max(whole):+.1%}")
    print(f"steps: median error {statistics.median(single):.1%} over {len(single):,}")


if __name__ == "__main__":
    main()
