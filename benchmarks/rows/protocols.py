"""Total reward and reachability on published protocols, against Storm's fastest sound method.

It needs `stormpy`, and `TDZERO_QVBS` set to a copy of github.com/ahartmanns/qcomp. Each side starts
from its own model. tdzero works to its default accuracy of 1e-10, and Storm to its own of 1e-6.
"""

import math
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import tdzero as td

from ..harness import Comparison

MODELS = [
    ("consensus.4", "K=4", ["c2", "disagree", "steps_max", "steps_min"]),
    ("csma.3-2", "", ["all_before_max", "all_before_min", "some_before", "time_max", "time_min"]),
    ("wlan.4", "COL=0", ["cost_max", "cost_min", "num_collisions", "time_max"]),
]


def rows() -> Iterator[Comparison]:
    if not (folder := os.environ.get("TDZERO_QVBS")):
        return
    from ..peers.storm import Protocol

    for name, constants, properties in MODELS:
        protocol = Protocol(Path(folder, "benchmarks", "mdp"), name, constants, properties)
        for wanted in properties:
            yield comparison(name, protocol, wanted)


def comparison(name: str, protocol: Any, wanted: str) -> Comparison:
    goals, avoided, rewards, minimize = protocol.question(wanted)
    pairs = protocol.states, protocol.actions
    if rewards is None:
        rewards, terminal, objective = np.zeros(len(pairs[0])), avoided, {"reach": goals}
    else:
        terminal, objective = goals, {"gamma": 1}
    mdp = td.MDP.from_pairs(protocol.P, rewards, *pairs, start=protocol.start, terminal=terminal)
    return Comparison(
        f"{name}, {wanted}",
        partial(td.solve, mdp, minimize=minimize, **objective),
        protocol.solvers(wanted),
        must=1,
        check=lambda ours, theirs: math.isclose(ours.start_value, theirs, rel_tol=2e-6),
        group=("Protocols", 2),
    )
