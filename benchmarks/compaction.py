"""Run /compact on real sessions in the real client, against the mock API, and judge what is sent.

python -m benchmarks.compaction [--terminal] [PART OF A NAME ...]
"""

import json
import os
import re
import sys
import tempfile
from pathlib import Path

from tests.agents.mod import (
    compact_and_go_on,
    compactions,
    copy_plugin,
    has_sound_pairs,
    history,
    using,
)
from tests.support import shared
from tests.support.cli import run
from tests.support.client import PROMPT, MockApi, Sent, resume
from tests.support.isolation import isolate
from tests.support.scratch import Home
from tests.support.terminal import Terminal


def in_the_terminal(home: Home, session: Path, plugin: Path) -> tuple[list[str], list, Sent]:
    with MockApi() as api, Terminal(home, api, *using(plugin), resume=session.stem) as terminal:
        terminal.submit("/compact")
        terminal.wait_for("jsonl-compressor: ")
        shown = re.findall("jsonl-compressor: (.*)", terminal.screen())
        requests = list(api.requests)
        terminal.send(PROMPT)
    return shown, requests, Sent(api.conversation_requests[-1:])


def judged(source: Path, plugin: Path, scratch: Path) -> tuple[Sent, list[str], list[str]]:
    home = Home.create(scratch / source.stem)
    session = home.install(source)
    before = compactions(session)
    compact = in_the_terminal if "--terminal" in sys.argv else compact_and_go_on
    shown, requests, sent = compact(home, session, plugin)
    checks = {
        "a model request": not requests,
        "not ours": compactions(session) == [*before, "ours"],
        "unsound pairs": has_sound_pairs(sent),
        "invalid": run("validate", session).status == 0,
    }
    for name, args in (("without", ()), ("with", using(plugin))):
        later = resume(session, args)
        checks[f"differs on a resume {name} the plugin"] = history(later) == history(sent)
        checks[f"compacts on a resume {name} the plugin"] = not later.compacted_first
    assert PROMPT in sent.text
    return sent, shown, [fault for fault, passed in checks.items() if not passed]


def squeezed(text: str) -> str:
    return "".join(text.lower().split())


def main() -> int:
    isolate()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    questions = json.loads((shared.SESSIONS / "questions.json").read_bytes())
    wanted = [word for word in sys.argv[1:] if word != "--terminal"] or [""]
    answers, sizes, failed = [], [], 0
    with tempfile.TemporaryDirectory() as scratch:
        plugin = copy_plugin(Path(tempfile.mkdtemp(dir=scratch)))
        for source in (p for p in shared.paths("public") if any(w in p.name for w in wanted)):
            sent, shown, faults = judged(source, plugin, Path(scratch))
            failed += bool(faults)
            print(f"{source.stem:18} {sent.characters:7,}", *shown, *faults, sep="  ", flush=True)
            if source.name in questions:
                text = squeezed(sent.text)
                terms = (map(squeezed, item["terms"]) for item in questions[source.name])
                answers += [all(term in text for term in each) for each in terms]
                sizes.append(sent.characters)
    if sizes:
        mean = sum(sizes) // len(sizes)
        print(f"{sum(answers)} of {len(answers)} answers, in a mean of {mean:,} characters")
    print(f"Sessions with a fault: {failed}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
