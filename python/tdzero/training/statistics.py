"""Values carry the statistics of the wrappers that they were learned through.

Values of normalised observations mean nothing on observations that are normalised differently.
"""

from collections.abc import Iterable
from typing import Any, TypeVar

from ..environment.base import Statistics

Values = TypeVar("Values")


def attach(values: Values, statistics: Statistics) -> Values:
    if statistics:
        vars(vars(values).get("q", values))["_statistics"] = statistics
    return values


def carried_by(holders: Iterable[Any]) -> Statistics:
    """The statistics of the first holder that has any: values, a policy or a one-run result."""
    for holder in holders:
        held = getattr(holder, "__dict__", {})
        if found := getattr(held.get("q", holder), "__dict__", {}).get("_statistics"):
            return dict(found)
        is_one_run = "_batch" in held and len(holder) == 1
        if is_one_run and (found := holder._batch.statistics(holder._chosen[0])):
            return dict(found)
    return {}


def of_agent(agent: Any) -> Statistics:
    """What training starts from, if the agent starts from an earlier result's values or policy."""
    return carried_by([agent.init, getattr(agent, "policy", None)])
