"""The policies that PPO learns."""

import copy
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from .._base import checks
from .._base.checks import Booleans, Floats
from .._core import training
from ..environment import Environment
from ..environment.action_box import ActionBox
from ..values.tanh_network import TanhNetwork
from .base import ValuePolicy
from .gaussian import GaussianPolicy
from .rules import FirstBest, Softmax

MakePlayer = Callable[[training.EnvFactory], training.LearnerFactory]


class CategoricalPolicy(ValuePolicy):
    """PPO's policy for discrete actions: a function from a state to its likeliest action.

    `q` is its network, whose outputs are logits.
    """

    q: TanhNetwork

    def __init__(self, network: TanhNetwork, seed: int) -> None:
        # `FirstBest` draws nothing, so the draws for `sample=True` are those of a softmax.
        super().__init__(Softmax(), network, seed)
        self.rule = FirstBest()

    def __call__(
        self, state: Any, allowed: Iterable[Any] | None = None, *, sample: bool | None = None
    ) -> Any:
        """Return an action for a state, or an array of actions for a batch.

        Args:
            state: A label, a point, or a batch of either.
            allowed: The actions to pick from, as labels or a mask. A batch takes one for all its
                states, or a row for each. By default they are those that the state allows. If the
                policy was learned with masks and this state's is not known, it must be given.
            sample: Whether to draw the action, as in training, rather than take the likeliest.
                By default only a policy from `sampling` does.
        """
        q, samples = self.q, self._samples(sample)
        is_plain = allowed is None and not samples and q._takes_points and not self._has_masks
        if is_plain and (best := q._engine.mode(state)) is not None:
            return q.actions[best]
        logits = self._logits(state, allowed)
        rows = np.atleast_2d(logits)
        chosen = self._draw(rows) if samples else rows.argmax(axis=1)
        return q.actions[int(chosen[0])] if logits.ndim == 1 else self._labels[chosen]

    def probabilities(
        self, state: Any, allowed: Iterable[Any] | None = None, *, sample: bool | None = None
    ) -> Floats:
        """What the policy would do in a state, or in each of a batch.

        Args:
            state: As for calling the policy.
            allowed: Likewise.
            sample: Likewise. True gives the softmax of the logits, which training draws from.

        Returns:
            The probability of each action, in the order of `q.actions`.
        """
        logits = self._logits(state, allowed)
        if self._samples(sample):
            weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
        else:
            weights = np.arange(logits.shape[-1]) == logits.argmax(axis=-1, keepdims=True)
        return np.asarray(weights / weights.sum(axis=-1, keepdims=True))

    def sampling(self, seed: int | None = None) -> Self:
        """The same policy, except that it draws its actions unless told not to.

        Args:
            seed: Decides its draws; a fresh one by default. `rollout` has a seed of its own.

        Returns:
            A copy, for `rollout` or your own loop.
        """
        twin = copy.copy(self)
        ValuePolicy.__init__(twin, Softmax(), self.q, seed)
        twin._env = self._env
        return twin

    def _samples(self, asked: bool | None) -> bool:
        return type(self.rule) is Softmax if asked is None else checks.flag("sample", asked)

    def _logits(self, state: Any, allowed: Iterable[Any] | None) -> Floats:
        """Those of actions that are not allowed are −inf."""
        q = self.q
        if (batch := q._batch(state)) is None:
            values, flags, _ = self._inputs(state, allowed)
            return np.where(flags or True, values, -np.inf)
        if allowed is not None:
            return np.where(self._masks(allowed, len(batch)), q._rows(batch), -np.inf)
        logits = q._rows(batch)
        for row, each in enumerate(batch if self._has_masks else ()):
            if flags := self._flags(each, None):
                logits[row, np.logical_not(flags)] = -np.inf
        return logits

    def _masks(self, allowed: Any, count: int) -> Booleans:
        """A row of flags for each of a batch's states, or one for them all."""
        q = self.q
        allowed = q._as_published(list(allowed) if isinstance(allowed, Iterator) else allowed)
        if not (count and isinstance(allowed, Iterable) and any(map(self._is_row, allowed))):
            return np.array(count == 0 or self._flags(None, allowed))
        masks = q.actions.flag_rows("allowed", map(q._as_published, allowed))
        if len(masks) != count:
            raise ValueError(f"allowed must have a row for each of the {count:,} states")
        return masks

    def _is_row(self, entry: Any) -> bool:
        is_label = isinstance(entry, Hashable) and entry in self.q.actions
        is_listing = isinstance(entry, Iterable) and not isinstance(entry, str)
        return (entry is None or is_listing) and not is_label

    @property
    def _has_masks(self) -> bool:
        q = self.q
        return q.allowed is not None or q._unknown is not False or q._mask_function is not None

    def _draw(self, logits: Floats) -> list[int]:
        flags, pick = logits > -np.inf, self._chooser.pick
        rows = zip(np.where(flags, logits, 0.0).tolist(), flags.tolist(), strict=True)
        return [pick(row, mask, []) for row, mask in rows]

    @cached_property
    def _labels(self) -> NDArray[Any]:
        actions = self.q.actions
        if all(type(action) is int and abs(action) < 2**63 for action in actions):
            return np.array(list(actions))
        return np.fromiter(actions, object, len(actions))

    @property
    def _network(self) -> TanhNetwork:
        return self.q

    @property
    def _dimensions(self) -> int | None:
        return self.q._dimensions if self.q.states is None else None

    def _spec(self) -> dict[str, Any]:
        return self.q._spec()

    def _player(self, env: Environment) -> MakePlayer | None:
        q = self.q
        # The engine knows only the masks that come with the states.
        if env.actions != q.actions or (self._has_masks and not env._restricts_actions):
            return None
        is_listed = q.allowed is not None and env._fixed_allowed
        if is_listed and not np.array_equal(np.asarray(q.allowed), getattr(env, "allowed", ())):
            return None
        return _player(q, q._engine, env, self._samples(None))

    def _saved_state(self) -> dict[str, Any]:
        return {name: part for name, part in super()._saved_state().items() if name != "_labels"}

    def _set_saved_state(self, state: dict[str, Any]) -> None:
        super()._set_saved_state(state | {"rule": Softmax()})
        self.rule = state["rule"]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, CategoricalPolicy):
            return NotImplemented
        return (self.q, self._samples(None)) == (other.q, other._samples(None))

    def __hash__(self) -> int:
        return hash(self.q.sizes)

    def __repr__(self) -> str:
        kind = "sampled" if self._samples(None) else "likeliest"
        return f"<policy: the {kind} action of {self.q!r}>"


class GaussianNetworkPolicy(GaussianPolicy):
    """PPO's policy for continuous actions. The standard deviations do not depend on the state."""

    _saved_as: ClassVar = {"_network": "network", "_log_std": "log_std"}

    def __init__(
        self, network: TanhNetwork, log_std: Floats, actions: ActionBox, seed: int
    ) -> None:
        super().__init__(actions, seed)
        self._network, self._log_std = network, log_std

    def __call__(self, state: Any, *, sample: bool | None = None) -> NDArray[Any]:
        is_plain = sample is None and not self._samples and self._network._takes_points
        if is_plain and (action := self._engine.mode(state)) is not None:
            return action  # type: ignore[no-any-return]
        return super().__call__(state, sample=sample)

    __call__.__doc__ = GaussianPolicy.__call__.__doc__

    @property
    def _mapping(self) -> str | None:  # type: ignore[override]
        return self._network._mapping

    @property
    def _dimensions(self) -> int | None:  # type: ignore[override]
        return self._network._dimensions if self._network.states is None else None

    @property
    def _features(self) -> Any:
        return self._network.features

    def _distribution(self, state: Any) -> tuple[Floats, Floats]:
        return self._network(state), np.exp(self._log_std)

    def _spec(self) -> dict[str, Any]:
        own = {"actions": {"Continuous": self.actions._spec()}, "log_std": self._log_std.tolist()}
        return self._network._spec() | own

    @cached_property
    def _engine(self) -> training.PolicyNetwork:
        return training.PolicyNetwork(self._spec())

    def _player(self, env: Environment) -> MakePlayer | None:
        if env.actions != self.actions:
            return None
        return _player(self._network, self._engine, env, self._samples)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, GaussianNetworkPolicy):
            return NotImplemented
        parts = ((x._network, x.actions, x._samples, x._log_std.tolist()) for x in (self, other))
        return next(parts) == next(parts)

    def __hash__(self) -> int:
        return hash(self._network.sizes)

    def __repr__(self) -> str:
        kind = "sampled" if self._samples else "mean"
        return f"<policy: the {kind} action of {self._network!r}, in {self.actions!r}>"


def _player(
    network: TanhNetwork, engine: training.PolicyNetwork, env: Environment, samples: bool
) -> MakePlayer | None:
    """None unless the environment's states are those that the network takes."""
    if env.states != network.states or (not env.states and env._dimensions != network._dimensions):
        return None
    encoder = None if network.features is None else network.features._encoder(env.states, False)
    return lambda _: training.LearnerFactory.policy_network(
        engine, env._dimensions, encoder, samples
    )
