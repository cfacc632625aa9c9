"""Columns of text for a terminal, where a Chinese character takes two cells."""

from collections.abc import Sequence

from rich.cells import cell_len


def padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of one width, with the first column to the left and the others to the right."""
    first, *others = zip(*rows, strict=True)
    width = max(map(cell_len, first))
    lines = [padded(cell, width) for cell in first]
    for column in others:
        width = max(map(cell_len, column)) + 2
        for row, cell in enumerate(column):
            lines[row] += " " * (width - cell_len(cell)) + cell
    return lines
