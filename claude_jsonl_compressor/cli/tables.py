"""Columns of text that fit the terminal, whatever is in them."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from .terminal import width


def fitted(text: str, cells: int) -> str:
    return text if cell_len(text) <= cells else set_cell_size(text, max(cells - 1, 0)) + "…"


def columns(alignment: str, rows: Sequence[Sequence[str]], indent: str = "") -> list[str]:
    """`alignment` has `<` or `>` for each column. A row that is too long is cut at its end."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        cells = (
            set_cell_size(cell, size) if side == "<" else " " * (size - cell_len(cell)) + cell
            for cell, size, side in zip(row, widths, alignment, strict=True)
        )
        lines.append(fitted((indent + "  ".join(cells)).rstrip(), width()))
    return lines
