"""The one table of how the saved format has changed. Old files and pickles both pass through it.

A migration takes an object's fields by the format's names, and returns them as the next version
has them. It applies to subclasses too. tests/saving/released holds a sample of every release.
"""

import math
import operator
from collections.abc import Callable, Collection
from typing import Any

from .._core.models import from_listing

VERSION = 2

Fields = dict[str, Any]

MODEL_LISTS = ("state", "action", "count", "probability", "next", "reward", "terminated")


def _renamed(**new_names: str) -> Callable[[Fields], Fields]:
    return lambda fields: {new_names.get(name, name): part for name, part in fields.items()}


def _bandit_1(fields: Fields) -> Fields:
    # A file left the class out, and only a file goes on with the saved random stream.
    return {"state": fields["state"], "rule": fields["rule"], "resume": fields["class"] is None}


def _replay_1(fields: Fields) -> Fields:
    problem = fields.pop("_problem")
    return fields | {"agent": problem.agent, "env": problem.env}


def _live_instances_1(fields: Fields) -> Fields:
    # A pickle held each run's live Gymnasium environment, where it now holds a snapshot of it.
    env = fields["env"]
    instances: list[Any] = []
    outlines: list[Any] = []
    for live in fields["instances"] or ():
        if hasattr(live.unwrapped, "_ezpickle_args"):
            instances.append((None, {}, "a copy of it starts afresh"))
            outlines.append(({}, True))
        else:
            instances.append((env._snapshot(live), {}, None))
            outlines.append((env._read_statistics(live), True))
    return fields | {"instances": instances or None, "outlines": outlines or None}


def _named_snapshots_1(fields: Fields) -> Fields:
    # A snapshot was one flat array, which held whatever else the agent learns beside its values.
    agents = {kind.__name__ for kind in type(fields["agent"]).__mro__}

    def named(flat: Any) -> Fields:
        if agents & {"Reinforce", "ActorCritic"}:
            rows = flat.reshape(-1, len(fields["env"].actions) + 1)
            return {"values": rows[:, :-1].flatten(), "critic": rows[:, -1].copy()}
        if "DifferentialSarsa" in agents:
            return {"values": flat[:-1], "average_reward": flat[-1:]}
        if "LSTD" in agents:
            # n starting weights, then n equations of n + 1 numbers.
            n = math.isqrt(len(flat) + 1) - 1
            return {"values": flat[:n], "equations": flat[n:]}
        return {"values": flat}

    for runs in fields["watch"].snapshots.values() if fields["watch"] else ():
        runs |= {number: (named(flat), *rest) for number, (flat, *rest) in runs.items()}
    return fields


def _labels_1(fields: Fields) -> Fields:
    # Pickles held the look-up table too.
    return {"kind": fields["kind"], "labels": fields["labels"]}


def _log_1(fields: Fields) -> Fields:
    # It kept every column as given, and those of a recorded run as positions without saying so.
    columns, states = fields["columns"], fields["given_states"]
    here = columns.get("state", 0 * fields["taken"])
    there = columns.get("next_state", here)
    if states is not None and "finite" in fields:
        positions, (_, here, there) = True, fields["finite"]
    else:
        positions = (
            states is not None
            and {"next_state", "truncated"} <= columns.keys()
            and all(x.dtype == "int64" for x in (here, there, columns["action"]))
            and all(x.ndim == 1 and 0 <= x.min() <= x.max() < len(states) for x in (here, there))
            and bool((columns["action"] == fields["taken"]).all())
        )
    masks = {name: columns[name] for name in ("allowed", "next_allowed") if name in columns}
    cached = ("finite", "continuous", "allowed", "order", "group_sizes", "following")
    return {name: part for name, part in fields.items() if name not in cached} | {
        "columns": {"state": here, "next_state": there, **masks},
        "positions": positions,
    }


def _without_constants_1(fields: Fields) -> Fields:
    # Digests of the globals that compiled code had read. It follows their changes instead.
    return {name: part for name, part in fields.items() if name != "_constants"}


def _model_1(fields: Fields) -> Fields:
    sizes = {name: len(fields[name]) for name in ("states", "actions")}
    return sizes | {"start": fields["start"]} | dict(zip(MODEL_LISTS, fields["lists"], strict=True))


MIGRATIONS: dict[int, dict[str, Callable[[Fields], Fields]]] = {
    1: {
        "Absent": _renamed(_was_native="native"),
        "CustomPolicy": _without_constants_1,
        "Rule": _without_constants_1,
        "Simulator": _without_constants_1,
        "Labels": _labels_1,
        "Log": _log_1,
        "Model": _model_1,
        "Replay": _replay_1,
        "Result": lambda fields: _live_instances_1(_named_snapshots_1(fields)),
        "bandits.Bandit": _bandit_1,
    },
}
"""By the version that it reads, then by class."""

ARGUMENTS_1 = {
    "Labels": ("kind", "labels"),
    "Learner": ("agent", "env", "seed", "state"),
    "Model": ("states", "actions", "start", "lists"),
    "PlannedPolicy": ("mdp", "indices"),
    "Result": ("agent", "env", "plan", "numbers", "runs", "instances", "watch"),
    "Solution": ("mdp", "settings", "values", "followed", "bound", "gain", "iterations"),
    "bandits.Bandit": ("class", "state", "rule"),
}
"""Version 1 saved these classes as a list of arguments. These are the arguments' fields."""

FUNCTIONS_1 = {
    "learning.result._restore": "Result",
    "planning.planned.PlannedPolicy": "PlannedPolicy",
    "online.learner.restore": "Learner",
    "bandits.live._unpickled": "bandits.Bandit",
}
"""The functions that version 1's pickles call with those arguments."""

VALUES_1 = {
    "custom.simulator._only": operator.itemgetter(0),
    "_core.model.from_listing": from_listing,
}
"""Other functions that those pickles name."""

TUPLES_1 = ("Setting",)
"""Classes of version 1's files that are plain tuples since."""

MODULES_1 = {
    *("_core.model", "agents.given", "agents.prediction_problem", "agents.problem"),
    *("_gym", "_gym.export", "_gym.stepped", "_labels"),
    *("_logs", "custom", "custom.policy", "custom.rule"),
    *("custom.simulator", "features._values", "learning", "learning.problem"),
    *("learning.result", "learning.rollout", "learning.training", "learning.transitions"),
    *("learning.watch", "nonlinear", "nonlinear.dqn", "nonlinear.fit"),
    *("nonlinear.fitted_q", "nonlinear.lspi", "nonlinear.network", "online"),
    *("online.learner", "online.replaying", "planning.gap", "planning.planned"),
    "values.policy",
}
"""The modules that version 1's pickles name, and that no longer exist."""

RETIRED_1 = (
    *("Problem", "PredictionProblem", "LeastSquaresProblem", "Given", "_CriticProblem"),
    *("_AverageProblem", "_OptimisticProblem", "_NetworkProblem"),
)
"""Classes that version 1 pickled and the format does not have. A migration reads their fields."""


def _public(name: str, known: Collection[str]) -> str:
    return name[1:] if name.startswith("_") and name[1:] in known else name


def upgraded(fields: Fields, version: int, lineage: list[str], known: Collection[str]) -> Fields:
    """Today's fields, from those of an older version.

    `lineage` names the object's classes, base first. `known` has the format's names for their
    private attributes.
    """
    if version > VERSION:
        raise ValueError(
            f"this was saved in version {version} of the format, but this tdzero reads up to"
            f" version {VERSION}: install a newer one"
        )
    if version == 1:
        # Its names were those of the attributes.
        fields = {_public(name, known): part for name, part in fields.items()}
    for older in range(version, VERSION):
        for name in lineage:
            if migration := MIGRATIONS[older].get(name):
                fields = migration(fields)
    return fields
