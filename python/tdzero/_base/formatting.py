"""Tables as text, and as HTML for notebooks."""

from collections.abc import Iterable, Sequence


def ends(length: int, most: int = 20) -> list[int | None]:
    """The positions to show, with None for a middle that is left out."""
    if length <= most:
        return list(range(length))
    return [*range(most // 2), None, *range(length - most // 2, length)]


def text(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns: the first to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in rows
    )


def html(caption: str, rows: Iterable[Sequence[str]]) -> str:
    """A table whose first row and first column are headings. Every cell stays text."""
    head, *body = rows
    lines = "".join(f"<tr>{_cells('th', row[:1])}{_cells('td', row[1:])}</tr>" for row in body)
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{_escaped(caption)}</caption>'
        f"<thead><tr>{_cells('th', head)}</tr></thead><tbody>{lines}</tbody></table>"
    )


def _cells(tag: str, cells: Sequence[str]) -> str:
    return "".join(f"<{tag}>{_escaped(cell)}</{tag}>" for cell in cells)


def _escaped(cell: str) -> str:
    from html import escape

    # Notebooks render text between two $ as a formula, unless each $ is in an element of its own.
    return escape(cell).replace("$", "<span>$</span>")
