"""After a compaction, does the model still hold what its next steps needed?

python -m benchmarks.continuation SESSION...

Each session is cut where its context first passed 100,000 tokens, and the real client compacts
what lies before the cut. The next request is held against the 20 calls that really followed.
"""

import json
import os
import re
import sys
import tempfile
from collections import defaultdict
from itertools import takewhile
from pathlib import Path
from statistics import mean

from tests.agents.mod import compact_and_go_on, copy_plugin, using
from tests.support.client import MockApi, Sent, converse
from tests.support.isolation import isolate
from tests.support.scratch import Home

FULL_AT, NEXT_CALLS, FEWEST_NEEDS = 100_000, 20, 3
NAME = re.compile(r"[A-Za-z_][\w-]*(?:\.[A-Za-z]\w*)*")
SPECIFIC = re.compile(r"[a-z][A-Z]|\w[_.]\w")
NOT_TEXT = {"type", "id", "tool_use_id", "signature", "source", "cache_control"}
USAGE = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def text_of(value) -> str:
    if isinstance(value, dict):
        value = [member for key, member in value.items() if key not in NOT_TEXT]
    if isinstance(value, list):
        return "\n".join(filter(None, map(text_of, value)))
    return value if isinstance(value, str) else ""


def blocks_of(records) -> list[dict]:
    messages = (r for r in records if r.get("type") in ("user", "assistant"))
    own = [record["message"] for record in messages if not record.get("isSidechain")]
    return [b for b in Sent([{"messages": own}]).blocks if b["type"] != "thinking"]


def is_boundary(record) -> bool:
    return record.get("subtype") == "compact_boundary"


def find_cut(records) -> tuple[int, int, list[dict]] | None:
    """Return where the live context starts, where to cut, and the blocks that followed."""
    start, tokens, reply, unanswered = 0, 0, None, set()
    for at, record in enumerate(records):
        if is_boundary(record):
            start, tokens = at, 0
        if record.get("type") == "assistant" and not record.get("isSidechain"):
            if tokens >= FULL_AT and not unanswered and record["message"].get("id") != reply:
                later = blocks_of(takewhile(lambda r: not is_boundary(r), records[at:]))
                calls = [n for n, block in enumerate(later) if block["type"] == "tool_use"]
                if len(calls) >= NEXT_CALLS:
                    return start, at, later[: calls[NEXT_CALLS - 1] + 1]
            usage, reply = record["message"].get("usage", {}), record["message"].get("id")
            tokens = sum(usage.get(key) or 0 for key in USAGE)
        for block in blocks_of([record]):
            unanswered |= {block["id"]} if block["type"] == "tool_use" else set()
            unanswered.discard(block.get("tool_use_id"))
    return None


def needs(earlier: list[dict], later: list[dict]) -> dict[str, set[str]]:
    """Return the names and lines that the later calls used, and that only `earlier` had shown."""
    before, names, lines = text_of(earlier), set(), set()
    known = set(NAME.findall(before))
    # In mid-turn the client would keep the newest results, which are unread.
    shown = text_of([*takewhile(lambda block: block["type"] == "tool_result", earlier[::-1])])
    for block in later:
        if block["type"] == "tool_use":
            given = text_of(block["input"])
            used = known.intersection(NAME.findall(given))
            names |= {n for n in used if len(n) >= 6 and SPECIFIC.search(n) and n not in shown}
            if block["name"] in ("Edit", "MultiEdit", "Write"):
                code = {line.strip() for line in given.splitlines()} - {block["input"]["file_path"]}
                lines |= {c for c in code if len(c) >= 30 and c in before and c not in shown}
        if block["type"] != "text":
            shown += text_of(block)
    return {"names": names, "lines": lines}


def parsed(line: bytes) -> dict:
    try:
        return dict(json.loads(line))
    except ValueError:
        return {}


def main() -> int:
    isolate()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    figures, seen, fell_back = defaultdict(list), set(), []
    with tempfile.TemporaryDirectory() as scratch:
        plugin = copy_plugin(Path(tempfile.mkdtemp(dir=scratch)))
        with MockApi() as api:
            converse(Home.create(Path(scratch, "empty")), api, ["go on"], *using(plugin))
        listings = len(text_of(Sent(api.conversation_requests).blocks))
        for path in map(Path, sys.argv[1:]):
            lines = path.read_bytes().splitlines(keepends=True)
            records = [*map(parsed, lines)]
            if not (cut := find_cut(records)):
                continue
            earlier = blocks_of(records[cut[0] : cut[1]])
            if (before := text_of(earlier)) in seen:  # Another copy of the same session.
                continue
            seen.add(before)
            home = Home.create(Path(scratch, path.stem))
            session = home.install(b"".join(lines[: cut[1]]))
            _, requests, sent = compact_and_go_on(home, session, plugin)
            if requests:
                fell_back.append(path.name)
                continue
            request = text_of(sent.blocks)
            row = {"characters": (size := max(len(request) - listings, 1))}
            for kind, wanted in needs(earlier, cut[2]).items():
                if len(wanted) >= FEWEST_NEEDS:
                    row[kind] = 100 * mean(each in request for each in wanted)
                    row[f"{kind}, window"] = 100 * mean(each in before[-size:] for each in wanted)
            print(path.name, {key: round(value) for key, value in row.items()}, flush=True)
            for key, value in row.items():
                figures[key].append(value)
    print(f"Means over {len(seen)} cuts:", {k: round(mean(v)) for k, v in figures.items()})
    print("Left to the client's summarizer:", ", ".join(fell_back) or "none")
    return bool(fell_back)


if __name__ == "__main__":
    sys.exit(main())
