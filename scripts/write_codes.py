"""Write docs/codes.md from the code. A test fails when the page is out of date."""

import importlib
import pkgutil
import sys
from collections.abc import Iterable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

import claude_jsonl_compressor as package  # noqa: E402
from claude_jsonl_compressor.errors import CompressorError  # noqa: E402
from claude_jsonl_compressor.findings import FindingKind  # noqa: E402
from claude_jsonl_compressor.model_summary.faults import MEANINGS  # noqa: E402

SEVERITIES = ("error", "warning", "note")


def _values() -> list[object]:
    names = (
        found.name for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    )
    modules = (importlib.import_module(name) for name in names if not name.endswith("__main__"))
    return [value for module in modules for value in vars(module).values()]


def errors() -> list[type[CompressorError]]:
    classes = {v for v in _values() if isinstance(v, type) and issubclass(v, CompressorError)}
    return sorted(
        (error for error in classes if "code" in vars(error) and error is not CompressorError),
        key=lambda e: e.code,
    )


def findings() -> list[FindingKind]:
    kinds = {value for value in _values() if isinstance(value, FindingKind)}
    return sorted(
        kinds, key=lambda k: (SEVERITIES.index(k.severity), k.code, k.description, k.rule or "")
    )


def _table(heads: str, rows: Iterable[tuple[object, ...]]) -> str:
    lines = [f"| {heads} |", "|---" * (heads.count("|") + 1) + "|"]
    for code, *cells in rows:
        lines.append(f"| `{code}` | {' | '.join(' '.join(str(cell).split()) for cell in cells)} |")
    return "\n".join(dict.fromkeys(lines))


def page() -> str:
    finding_rows = (
        (k.code, k.severity, k.description, f"`{k.rule}`" * bool(k.rule)) for k in findings()
    )
    parts = [
        "# Codes",
        "Look up the code that a command printed, as in `error [CODE]`.",
        "Codes are stable; messages are not. `scripts/write_codes.py` writes this page.",
        "## Errors",
        _table("Code | Exit | Meaning", ((e.code, e.exit_status, e.__doc__) for e in errors())),
        "## Findings",
        "Reports list these. An error finding that stops a run does so under its own code, with "
        "exit 1. The last column is the [repair rule](repair.md) that mends it.",
        _table("Code | Severity | Meaning | Rule", finding_rows),
        "## Summary faults",
        "`summary-invalid` lists these under `faults`, each with its line and fix.",
        _table("Code | Meaning", MEANINGS.items()),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    (ROOT / "docs" / "codes.md").write_text(page(), encoding="utf-8")
