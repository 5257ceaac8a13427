"""An agent in a loop that you run."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .. import _jit
from .._base import checks
from .._base.checks import Booleans
from .._base.growing import GrowingLabels, Numbering
from .._base.saved import Saved
from .._core import training
from ..agents import Agent
from ..agents.setup import Setup, fitted
from ..environment.base import Statistics, as_actions
from ..environment.flat import unnested
from ..environment.spaces import Spaces
from ..values import ActionValues, StateValues
from ..values.base import MaskFunction, masks_of_run
from . import statistics

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Learner(Saved, training.LiveLearner):
    """An agent that you drive with `act` and `observe`, for a robot, a game or a service.

    Acting or observing anywhere but where the last step led leaves the episode, as a time limit
    would, so several episodes may take turns. A pickle goes on exactly, even from the middle of
    an episode.

    Args:
        agent: Any agent, such as `td.QLearning()`.
        actions: Labels, or a count, for discrete actions.
        states: Labels or a count, for finite states. Without it, bounds or features, a state is
            anything hashable, an array or a dict, and the table grows as states appear.
        low: The lower bounds of continuous states, unless the agent has features.
        high: The upper bounds.
        action_low: The lower bounds of continuous actions, which may be infinite. `act` then
            returns an array of their shape: of float32 if both are, and otherwise of float64.
        action_high: The upper bounds.
        seed: Decides every random choice. By default it is drawn.

    Example:
        >>> learner = td.Learner(td.QLearning(alpha=0.5), states=2, actions=["wait", "go"])
        >>> learner.observe(0, "go", 1.0, 1, terminated=True)
        1.0
        >>> learner.policy(0)
        'go'
    """

    seed: int
    _setup: Setup
    _mask_function: MaskFunction | None
    _numbering: Numbering | None
    """The states so far, if they are not listed."""
    _statistics: Statistics
    """Those of the wrappers through which a run was trained, if it goes on from one."""

    def __new__(
        cls,
        agent: Agent,
        *,
        actions: int | Iterable[Hashable] | None = None,
        states: int | Iterable[Hashable] | None = None,
        low: "ArrayLike | None" = None,
        high: "ArrayLike | None" = None,
        action_low: "ArrayLike | None" = None,
        action_high: "ArrayLike | None" = None,
        seed: int | None = None,
    ) -> Self:
        actions = as_actions(actions, action_low, action_high)
        spaces = Spaces.for_agent(agent, actions, states, low, high)
        return cls._of(fitted(agent, spaces), checks.seed(seed), [])

    @classmethod
    def _of(
        cls,
        setup: Setup,
        seed: int,
        masks: list[bool],
        function: MaskFunction | None = None,
        seen: Iterable[Hashable] | None = None,
    ) -> Self:
        """`masks` and `function` say what states allow, as for `ActionValues._set_seen_masks`.

        A table that grows starts with the states `seen`, for a caller that will load their values.
        """
        with _jit.single_steps():
            env, factory = setup.env, setup.start(None)
        numbering = Numbering(seen or env.states or ()) if env._grows else None
        spaces = numbering or env.states, env._dimensions, setup.columns
        table = setup.features is None and setup._family != "network"
        constant_table = table and isinstance(setup.agent.init, float)
        made = super().__new__(
            cls, factory, seed, spaces, constant_table, masks, function, env._action_box
        )
        made._setup, made.seed, made._mask_function = setup, seed, function
        made._statistics, made._numbering = {}, numbering
        if env._mapping == "flat":
            _take_observations(made)
        return made

    @property
    def agent(self) -> Agent:
        """The agent that it was made with."""
        return self._setup.agent

    @property
    def q(self) -> ActionValues:
        """A copy of the values as they are now."""
        return self._values(self._snapshot())

    def _setup_so_far(self) -> Setup:
        setup, seen = self._setup, self._numbering
        return setup if seen is None else setup.on(setup.env._with_states(seen))

    def _values(self, snapshot: Any) -> ActionValues:
        q = self._with_masks(self._setup_so_far().values(*snapshot))
        return statistics.attach(q, self._statistics)

    @property
    def v(self) -> StateValues:
        """A copy of the state values, which a prediction agent or a critic learns."""
        return self._setup_so_far().state_values(self._snapshot()[0])

    @property
    def memory(self) -> Any:
        """A copy of what a `Rule` keeps in `step.memory`."""
        return self._setup_so_far().memory(self._snapshot()[0])

    @property
    def policy(self) -> Any:
        """The policy learned so far, as `result.policy` would be, on a copy of the values."""
        if self._setup.has_own_policy:
            own = self._setup_so_far().own_policy(self._snapshot()[0], self.seed)
            return statistics.attach(own, self._statistics)
        target = self._setup.given_policy(self.seed)
        if target is None:
            return self.agent._learned_rule().on(self.q, self.seed)
        self._with_masks(target.q)
        return target

    def _with_masks(self, q: ActionValues) -> ActionValues:
        """Give `q` the action masks that are known: those seen so far, or else the model's."""
        seen, listed = self._masks(), getattr(self._setup.env, "allowed", None)
        if listed is not None:
            q._set_seen_masks(seen)
            known = np.logical_not(q._unknown).reshape(-1, 1)
            q.allowed = listed if q.allowed is None else np.where(known, q.allowed, listed)
            q._unknown = False
        elif seen.size or q.allowed is None:
            q._set_seen_masks(seen, self._mask_function)
        else:
            # A row of False is a state whose mask is not known, so nothing is masked there.
            q.allowed = q.allowed | ~q.allowed.any(axis=1, keepdims=True)
            q._mask_function = self._mask_function
        return q

    @property
    def exploring_policy(self) -> Any:
        """The policy that a bonus has shaped, as `result.exploring_policy` would be."""
        if self.agent.bonus is None or self._setup.has_own_policy:
            return self.policy
        return self.agent._learned_rule().on(self._values(self._exploring_snapshot()), self.seed)

    def _saved_state(self) -> dict[str, Any]:
        state = {"agent": self.agent, "env": self._setup.env, "seed": self.seed}
        state |= {"state": self._save(), "statistics": self._statistics}
        return state | ({"states": GrowingLabels(self._numbering)} if self._numbering else {})

    @classmethod
    def _from_saved_state(cls, state: dict[str, Any]) -> Self:
        setup = fitted(state["agent"], state["env"])
        learner = cls._of(setup, state["seed"], [], seen=state.get("states"))
        learner._load(state["state"])
        learner._statistics = state.get("statistics", {})
        return learner

    def __repr__(self) -> str:
        return f"<Learner of {self.agent!r} after {self.steps:,} steps>"


def _take_observations(learner: Learner) -> None:
    """Flatten nested observations for this learner alone, so that no other pays for the calls."""
    engine = training.LiveLearner

    def point(state: Any) -> Any:
        return unnested(state, "flat")

    def act(state: Any, allowed: Any = None) -> Any:
        return engine.act(learner, point(state), allowed)

    def probabilities(state: Any, allowed: Any = None) -> Any:
        return engine.probabilities(learner, point(state), allowed)

    def observe(
        state: Any, action: Any, reward: float, next_state: Any, *ending: bool, **keywords: Any
    ) -> float:
        step = point(state), action, reward, point(next_state)
        return engine.observe(learner, *step, *ending, **keywords)

    vars(learner).update(act=act, probabilities=probabilities, observe=observe)


def from_run(setup: Setup, seed: int, saved: bytes, seen: Booleans) -> Learner:
    """A live copy of a trained run, where `seen` is the masks in the run's snapshot.

    Of the user's code it holds only a simulator's `allowed`, which its pickles leave out.
    """
    env, function = setup.env, None
    if env._fixed_allowed:
        masks = np.ravel(getattr(env, "allowed", True))
    else:
        masks, function = masks_of_run(env, seen, setup.features)
    if env._grows:
        spaces = Spaces(env.actions, None, None, None)
        setup = fitted(setup.agent, spaces._replaced(_mapping=env._mapping))
    elif env._holds_code or env._mapping:
        spaces = Spaces(env.actions, env.states, env.low, env.high)
        setup = setup.on(spaces._replaced(_mapping=env._mapping) if env._mapping else spaces)
    # A row of False stands for masks that are not known.
    rows = [] if masks.all() else np.resize(masks, max(masks.size, len(env.actions))).tolist()
    learner = Learner._of(setup, seed, rows, function, env.states)
    # Built-in agents clear their traces when the next episode begins, but a rule must be told.
    learner._adopt(saved, leaves=hasattr(setup.agent, "_memory_of"))
    if rows and not env._fixed_allowed:
        learner._require_masks()
    return learner
