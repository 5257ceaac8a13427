"""Playing a policy on beliefs in a `POMDP`, many episodes side by side."""

from typing import Any

import numpy as np

from .. import _core
from .._base import checks
from .._base.checks import Floats, Integers
from .._base.probabilities import normalised
from .._base.progress import Progress
from ..errors import attach_result
from ..models import MDP, POMDP
from ..planning.belief_plan import BeliefPolicy
from ..policies import forms, reading

_BELIEF_ENTRIES = 1 << 16
"""The probabilities in the beliefs of the episodes that are played together."""
_MAX_TOGETHER = 256
_RECORDED = ("states", "actions", "observations", "rewards", "next_states")


class _Sampler:
    """Draws a column from each of some rows of a sparse matrix of probabilities."""

    def __init__(self, rows: Any) -> None:
        self._rows, self._totals = rows, np.r_[0.0, rows.data.cumsum()]

    def __call__(self, rows: Integers, rng: "np.random.Generator") -> Integers:
        first, end = self._rows.indptr[rows], self._rows.indptr[rows + 1]
        found = self._totals.searchsorted(self._totals[first] + rng.random(len(rows)), "right")
        return np.asarray(self._rows.indices[np.minimum(found, end) - 1], np.int64)


def observed(pomdp: POMDP, time_limit: int | None) -> MDP:
    """What a rollout's recorded states and actions belong to."""
    if time_limit is None:
        raise ValueError("a POMDP never ends: give time_limit, the steps of each episode")
    return pomdp._observed(pomdp.R, time_limit)


def play(played: Any, pomdp: POMDP, policy: Any, episodes: int, record: bool, show: Any) -> None:
    """Fill in a `Rollout` whose `env` is what `observed` gives."""
    steps, rng = played.env.time_limit, np.random.default_rng(played.seed)
    size = episodes * (40.0 + 100.0 * steps * record)
    _core.ensure_memory(size, f"{episodes:,} episodes", "lower episodes")
    choose, samplers = _chooser(pomdp, policy, played.env, rng), [*map(_Sampler, pomdp._sparse())]
    together = min(max(1, _BELIEF_ENTRIES // len(pomdp.states)), _MAX_TOGETHER)
    returns: list[Floats] = []
    records: list[Any] = []
    try:
        with Progress(episodes * steps, "steps", show) as report:
            for first in range(0, episodes, together):
                count, kept = min(together, episodes - first), []
                walk, total = _steps(pomdp, choose, samplers, count, rng), np.zeros(count)
                for done, step in zip(range(steps), walk, strict=False):
                    total += step[_RECORDED.index("rewards")]
                    kept.extend([step] if record else [])
                    report(first * steps + done * count)
                records.append([np.stack(part, 1).reshape(-1) for part in zip(*kept, strict=True)])
                returns.append(total)
    except BaseException as error:
        attach_result(error, played)
        raise
    finally:
        played.returns = np.concatenate([np.empty(0), *returns])
        played.lengths = np.full(len(played.returns), steps, np.int64)
        played.terminated = np.zeros(len(played.returns), np.bool_)
        played._columns = _columns(records, steps) if record else None


def _steps(pomdp: POMDP, choose: Any, samplers: list[_Sampler], count: int, rng: Any) -> Any:
    """Endless steps of so many episodes, each with the columns of `_RECORDED`."""
    (height, width), (move, observe) = pomdp.R.shape, samplers
    states, beliefs = rng.choice(height, count, p=pomdp.start), np.tile(pomdp.start, (count, 1))
    while True:
        actions = choose(beliefs)
        following = move(states * width + actions, rng)
        observations = observe(actions * height + following, rng)
        yield states, actions, observations, pomdp.R[states, actions], following
        states, weights = following, np.empty_like(beliefs)
        for action in np.unique(actions).tolist():
            rows = actions == action
            weights[rows] = pomdp._weigh(beliefs[rows], action, observations[rows])
        beliefs = normalised(weights)


def _chooser(pomdp: POMDP, policy: Any, env: Any, rng: "np.random.Generator") -> Any:
    """A function from rows of beliefs to the positions of actions."""
    actions = pomdp.actions
    if isinstance(policy, BeliefPolicy):
        if (policy.pomdp.states, policy.pomdp.actions) != (pomdp.states, actions):
            raise ValueError(f"the policy was planned for other states or actions than {pomdp!r}'s")
        return policy._positions
    if isinstance(policy, str):
        forms.check_form(policy)
        return lambda beliefs: rng.integers(len(actions), size=len(beliefs))
    if not callable(policy) or hasattr(policy, "q"):
        raise TypeError(
            "the state of a POMDP is hidden, so policy must be a function of the belief, such as"
            f' plan.policy, or "uniform", not {checks.describe(policy)}'
        )

    def position(belief: Floats) -> int:
        answer = forms.read_answer(policy(belief.copy()), actions)
        if isinstance(answer, int):
            return answer
        reading.check_rows(answer[None], None, env, lambda _: belief, "the policy")
        return int(rng.choice(len(actions), p=normalised(answer)))

    return lambda beliefs: np.array([position(belief) for belief in beliefs])


def _columns(records: list[Any], steps: int) -> dict[str, Any]:
    parts = zip(*records, strict=True) if records else [[np.empty(0)]] * len(_RECORDED)
    columns = dict(zip(_RECORDED, map(np.concatenate, parts), strict=True))
    is_last = np.arange(len(columns["rewards"])) % steps == steps - 1
    return columns | {"terminated": np.zeros_like(is_last), "truncated": is_last}
