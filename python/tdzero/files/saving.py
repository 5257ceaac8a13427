"""Saving and loading."""

import os
from typing import Any

from .._base.saved import class_named
from .._jit import signatures
from ..envs.resolve import as_environment
from . import archive
from .decoding import Decoder
from .encoding import Encoder


def save(value: object, path: str | os.PathLike[str]) -> None:
    """Write any of tdzero's objects to a `.npz` file that runs no code when it is loaded.

    Args:
        value: A result, value function, policy, model, solution, learner, bandit, sweep or agent,
            or a list or dict of them. Your own code is never written: `load` takes it again.
        path: Where to write. An earlier file is replaced in one step, and keeps its permissions.

    Examples:
        >>> td.save(td.solve(td.envs.RandomWalk(), 0.5), "walk.npz")
        >>> td.load("walk.npz").policy("C")
        'right'
    """
    archive.write(archive.checked_path("path", path), lambda store: Encoder(store).node(value))


def load(
    path: str | os.PathLike[str], *, env: Any = None, agent: Any = None, state: Any = None
) -> Any:
    """Read what `save` wrote, in this or any earlier release. Nothing in it is run as code.

    Args:
        path: The file, or the folder of a sweep.
        env: The `Simulator` that a result was trained on. Only resuming needs it.
        agent: The agent or bandit rule, if it holds your own code.
        state: The function that `train` was given as `state=`. Only resuming needs it.

    Returns:
        The object that was saved. For a folder, a `Sweep` of its finished rows.
    """
    source = archive.checked_path("path", path)
    if source.is_dir():
        if env is not None or agent is not None or state is not None:
            raise ValueError(f"the folder {source} is read without env=, agent= and state=")
        sweep: Any = class_named("Sweep")
        return sweep._from_folder(source)
    env = None if env is None else as_environment(env)
    state = None if state is None else signatures.checked("state", state, "observation")
    with archive.reading(source) as file:
        decoder = Decoder(file, env, agent, state)
        value = decoder.value(file.content)
    for name in decoder.unused:
        raise ValueError(f"{source} is complete without {name}=, so leave that out")
    return value
