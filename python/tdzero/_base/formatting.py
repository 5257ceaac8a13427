"""Tables as text, and as HTML for notebooks."""

from collections.abc import Iterable, Sequence
from typing import Any


def ends(length: int, most: int = 20) -> list[int | None]:
    """The positions to show, with None for a middle that is left out."""
    if length <= most:
        return list(range(length))
    return [*range(most // 2), None, *range(length - most // 2, length)]


def cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def names(labels: Sequence[Any], positions: Sequence[int], longest: int) -> list[str]:
    """The labels at some positions in `longest` letters, numbered if they would then look alike."""
    shown = [labels[position] for position in positions]
    whole = list(map(str, shown))
    short = [cut(name, longest) for name in whole]
    are_dicts = all(isinstance(label, dict) for label in shown)
    if short == whole or (not are_dicts and len(set(short)) == len(set(whole))):
        return short
    briefs = _differences(shown) if are_dicts else whole
    return [cut(f"#{at} {brief}", longest) for at, brief in zip(positions, briefs, strict=True)]


def _differences(labels: Sequence[dict[Any, Any]]) -> list[str]:
    """Each dict's entries that tell it from the others, with the long ones last and elided."""
    entries = [{key: str(part) for key, part in label.items()} for label in labels]
    keys = dict.fromkeys(key for each in entries for key in each)
    varying = [key for key in keys if len({each.get(key) for each in entries}) > 1] or list(keys)
    is_long = {key: max(len(each.get(key, "")) for each in entries) > 30 for key in varying}
    varying.sort(key=is_long.__getitem__)
    return [
        ", ".join(f"{key}={'…' if is_long[key] else each[key]}" for key in varying if key in each)
        for each in entries
    ]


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
