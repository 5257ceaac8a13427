"""Keeping the finished pieces of a sweep, so that a crash costs only the rest."""

import contextlib
from pathlib import Path
from typing import Any

import numpy as np

from .. import _core
from ..files import load, save
from ..files.archive import checked_path
from ..files.fingerprint import fingerprint
from .settings import Setting
from .status import ENDLESS
from .studies import Outcome, Study

_ABOUT = "sweep.npz"


class Folder:
    """`sweep.npz` says which sweep it is, and each `rows-A-B.npz` holds those rows of its table."""

    def __init__(self, path: object) -> None:
        self._path: Path = checked_path("folder", path)
        about = self._path / _ABOUT
        self._about: dict[str, Any] = load(about) if about.exists() else {}
        if not isinstance(self._about, dict) or not isinstance(self._about.get("seed", 0), int):
            raise ValueError(f"{about} does not describe a sweep: give another folder")
        self.seed: int | None = self._about.get("seed")

    def claim(self, study: Study, settings: list[Setting], runs: int) -> None:
        """Mark the folder as this sweep's, unless it is another's."""
        about = {
            "environment": fingerprint(study.env),
            "settings": fingerprint([(setting.agent, setting.options) for setting in settings]),
            "budget": (study.unit, study.length, getattr(study, "episode_cap", None)),
            "runs": runs,
            "seed": study.seed,
            "metrics": fingerprint(getattr(study, "custom", None)),
            "version of tdzero": _core.__version__,
        }
        self._mark = fingerprint(about)
        if not self._about:
            self._path.mkdir(parents=True, exist_ok=True)
            save(about, self._path / _ABOUT)
        elif differing := [name for name in about if about[name] != self._about.get(name)]:
            raise ValueError(
                f"the folder {self._path} belongs to a sweep that differs in its"
                f" {' and '.join(differing)}: give another folder, or delete that one"
            )

    def restore(self, out: Outcome) -> None:
        for file in self._path.glob("rows-*.npz"):
            # A piece that is damaged, or strayed from another sweep, is played again.
            with contextlib.suppress(ValueError):
                match load(file):
                    case str(self._mark), range() as rows, status, values:
                        piece = Outcome(status, values)
                        if _fits(piece, out.part(rows.start, rows.stop)):
                            out.fill(rows, piece)

    def keep(self, rows: range, outcome: Outcome) -> None:
        save((self._mark, rows, *outcome), self._path / f"rows-{rows.start}-{rows.stop}.npz")


def _fits(piece: Outcome, place: Outcome) -> bool:
    given, wanted = (
        [(part.shape, part.dtype) for part in outcome if isinstance(part, np.ndarray)]
        for outcome in (piece, place)
    )
    return given == wanted and bool((piece.status <= ENDLESS).all())
