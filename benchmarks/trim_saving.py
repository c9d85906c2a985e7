"""What a default trim saves, as printed and as the real client sends it to a mock API.

python benchmarks/trim_saving.py SESSION.jsonl...
"""

import argparse
import statistics
import sys
import tempfile
from dataclasses import dataclass, fields
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from claude_jsonl_compressor.claude.store.environment import Environment
from claude_jsonl_compressor.operations.destinations import Output
from claude_jsonl_compressor.operations.trim import trim
from tests.support.client import resume


@dataclass(frozen=True)
class Saving:
    """In percent."""

    measured: float
    printed: float
    tokens: float
    sound: bool  # The same calls and results are sent, and the client does not compact first.


def percent(before: int, after: int) -> float:
    return 100 * (before - after) / before


def measure(session: Path, scratch: Path) -> Saving:
    env = Environment(**{field.name: scratch / field.name for field in fields(Environment)})
    output = scratch / session.name
    report = trim(session.absolute(), Output(output), env=env)
    before, after, sent = resume(session), resume(output), report.estimated_characters_sent
    paired = (before.tool_calls, before.tool_results) == (after.tool_calls, after.tool_results)
    return Saving(
        percent(before.characters, after.characters),
        percent(sent.before, sent.after),
        percent(report.before.estimated_tokens, report.after.estimated_tokens),
        paired and not after.compacted_first,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sessions", nargs="+", type=Path)
    savings = []
    print(f"{'session':24} measured printed  tokens sound")
    for session in parser.parse_args().sessions:
        with tempfile.TemporaryDirectory() as scratch:
            savings.append(found := measure(session, Path(scratch)))
        figures = (found.measured, found.printed, found.tokens)
        print(f"{session.stem:24}", *(f"{n:7.1f}" for n in figures), " ", found.sound, flush=True)
    measured = [saving.measured for saving in savings]
    print(f"median {statistics.median(measured):.1f}, mean {statistics.mean(measured):.1f}")
    print(f"printed is off by {max(abs(s.printed - s.measured) for s in savings):.1f} at most")


if __name__ == "__main__":
    main()
