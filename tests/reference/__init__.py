"""Slow, obvious NumPy versions of what the engine does. Nothing here imports tdzero.

It reads the public fields of tdzero's descriptions, and finds its own version of each by name:
`td.QLearning` is `agents/q_learning.py`'s `QLearning`, and `td.RBF` is `features/rbf.py`'s `RBF`.
So a new agent or kind of features is one new file, which `replay.replay` then finds.
"""

import re
from importlib import import_module


def twin(folder, description):
    """The class in `folder` that has the name of a description's class."""
    name = type(description).__name__
    file = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()
    return getattr(import_module(f"{__name__}.{folder}.{file}"), name)
