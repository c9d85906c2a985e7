"""Write docs/commands.svg: the plugin's commands in the real client, against the tests' mock.

It needs tmux, and the Python of the tests' environment.
"""

import io
import os
import re
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.agents.mod import copy_plugin, using  # noqa: E402
from tests.support.client import MockApi, Script, tool_call  # noqa: E402
from tests.support.scratch import Home  # noqa: E402
from tests.support.terminal import Terminal  # noqa: E402

WIDTH = 100
LOG = "ERROR checkout: gateway timeout after 30 s (order 4471)\n"
ORDERS = "".join(f"{4000 + n},paid,{n * 37 % 900}.00,EUR\n" for n in range(900))
COMMANDS = {
    "/pin Never change the public API of cart.py": "Pinned",
    "/compact": "Kept:",
    "/recall gateway timeout": "To read a record",
    "/unpin public API": "Unpinned",
}


def capture(folder: Path) -> str:
    home = Home.create(folder / "home")
    (home.project / "shop.log").write_text(LOG)
    (home.project / "orders.csv").write_text(ORDERS)
    (folder / "plugin").mkdir()
    reads = ["cat shop.log", *(f"tail -n {lines} orders.csv" for lines in range(900, 400, -100))]
    calls = (tool_call("Bash", command=command) for command in reads)
    script = Script(*calls, "The payment gateway is slow, and checkout does not retry.")
    arguments = using(copy_plugin(folder / "plugin"))
    with MockApi(script) as api, Terminal(home, api, *arguments) as terminal:
        terminal.resize(WIDTH)
        terminal.send("Why do some orders fail?")
        for command, answer in COMMANDS.items():
            terminal.submit(command)
            terminal.wait_for(answer)
        return terminal.screen(colors=True)


def main() -> None:
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        screen = capture(Path(folder))
    lines = Text.from_ansi(screen.replace("⎿", "└")).split()  # Few fonts have the first.
    plain = [line.plain.strip() for line in lines]
    start = next(at for at, line in enumerate(plain) if re.match(r"❯\s+Why", line))
    end = max(at for at, line in enumerate(plain) if "cart.py" in line)
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    for line in lines[start : end + 1]:
        console.print(line, no_wrap=True)
    # Without its web fonts, the picture fetches nothing.
    svg = re.sub(r"(?s)@font-face \{.*?\}", "", console.export_svg(title="Claude Code"))
    svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
    (ROOT / "docs" / "commands.svg").write_text(svg, encoding="utf-8")


if __name__ == "__main__":
    main()
