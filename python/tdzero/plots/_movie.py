"""Apart from `animation`, since importing it imports matplotlib."""

from collections.abc import Callable
from typing import Any

from matplotlib import pyplot
from matplotlib.animation import FuncAnimation


class Movie(FuncAnimation):
    """An animation that a notebook plays without being configured to."""

    def __init__(self, ax: Any, show: Callable[[int], Any], frames: list[int], fps: float) -> None:
        super().__init__(ax.figure, show, frames, interval=1000 / fps)
        self.ax, self.frames = ax, frames

    def _repr_html_(self) -> str:
        player = self.to_jshtml()
        # Or the notebook would show the last frame again, below the player.
        pyplot.close(self.ax.figure)
        return player

    def __repr__(self) -> str:
        return f"<animation of {len(self.frames):,} frames>"
