"""What became of a run. The engine uses the same numbers."""

WAITING, FINISHED, DIVERGED, ENDLESS = range(4)
