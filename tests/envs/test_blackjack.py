"""Blackjack is the game that Gymnasium deals."""

import itertools
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text import blackjack

import tdzero as td
from tdzero._base.labels import Labels

OPTIONS = [{"sab": True}, {"sab": False}, {"sab": False, "natural": True}]
CARDS = Counter(blackjack.deck)


class OutOfCards(Exception):
    pass


def gymnasiums_outcomes(env, player, showing, action, monkeypatch):
    """Step Gymnasium's own code on every sequence of cards."""
    found, waiting = Counter(), [((hole,), count / 13) for hole, count in CARDS.items()]

    def draw(_):
        if not left:
            raise OutOfCards
        return left.pop(0)

    monkeypatch.setattr(blackjack, "draw_card", draw)
    while waiting:
        cards, probability = waiting.pop()
        env.player, env.dealer, left = list(player), [showing, cards[0]], list(cards[1:])
        try:
            found[env.step(action)[:3]] += probability
        except OutOfCards:
            waiting += [((*cards, card), probability * n / 13) for card, n in CARDS.items()]
    monkeypatch.undo()
    return found


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_each_step_of_the_model_is_gymnasiums(options, monkeypatch):
    env, model = gym.make("Blackjack-v1", **options).unwrapped, td.envs.Blackjack(**options)
    hands = [(2, 2), (1, 1), (10, 7), (1, 10), (10, 5, 6), (1, 7)]
    for player, showing, action in itertools.product(hands, (1, 9, 10), (0, 1)):
        env.player, env.dealer = list(player), [showing, 2]
        state, ours = env._get_obs(), Counter()
        for probability, reached, reward, ends in model.outcomes(state, action):
            ours[reached, reward if ends else 0.0, ends] += probability
        assert ours == pytest.approx(gymnasiums_outcomes(env, player, showing, action, monkeypatch))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_hit_that_makes_a_soft_21_is_not_paid_as_a_natural(options, monkeypatch):
    env, model = gym.make("Blackjack-v1", **options).unwrapped, td.envs.Blackjack(**options)
    outcomes = gymnasiums_outcomes(env, (1, 4, 6), 9, 0, monkeypatch)
    worth = sum(probability * reward for (_, reward, _), probability in outcomes.items())
    (charge,) = (r for _, to, r, _ in model.outcomes((15, 9, 1), 1) if to == (21, 9, 1))
    assert charge + model.expected_rewards[model.states.position((21, 9, 1)), 0] == pytest.approx(
        worth
    )


def test_the_game_that_is_played_pays_only_at_the_end_and_tells_naturals_apart():
    played = td.rollout(
        "Blackjack-v1", lambda s: int(s[0] < 21 and s[2]), episodes=200_000, seed=0, record=True
    )
    log, states = played.transitions, played.env.states
    assert not log.rewards[~log.terminated].any()
    on_21 = np.isin(log.states, [states.position((21, card, 1)) for card in range(2, 10)])
    dealt = np.r_[True, log.terminated[:-1]]
    assert set(log.rewards[on_21 & dealt]) == {1.0}
    assert set(log.rewards[on_21 & ~dealt]) == {0.0, 1.0}
    assert dealt[on_21].sum() / 200_000 == pytest.approx(2 * 4 / 169 * 8 / 13, rel=0.05)


def test_the_best_policy_is_the_textbooks():
    # Sutton and Barto (2018), figure 5.2: the least total on which to stick, for A, 2, ..., 10.
    hard, soft = [17, 13, 13, 12, 12, 12, 17, 17, 17, 17], [19, *[18] * 7, 19, 19]
    policy = td.solve(gym.make("Blackjack-v1"), gamma=1).policy
    for ace, least in enumerate((hard, soft)):
        for card, total in itertools.product(range(1, 11), range(12, 22)):
            assert policy((total, card, ace)) == (total < least[card - 1])


@pytest.mark.parametrize(
    ("gamma", "stick_from", "largest"), [(1, 18, 1e-9), (0.9, 21, 2e-3), (1, 22, 0.02)]
)
def test_the_bound_holds_for_the_game_itself(gamma, stick_from, largest):
    game = td.envs.Blackjack()
    model, seen = game._game
    by_hand = td.MDP._of(model, Labels("state", len(seen)), game.actions, None)
    exact = td.evaluate(by_hand, lambda i: int(game.states[seen[i]][0] < stick_from), gamma).v
    solution = td.evaluate(game, lambda state: int(state[0] < stick_from), gamma)
    others = [game.states[i][::2] != (21, 1) for i in seen]
    assert abs(solution.v[seen] - exact)[others].max() <= solution.bound + 1e-12 < largest


def test_only_the_stock_game_runs_natively(monkeypatch):
    def native(env):
        return td.train(td.QLearning(), env, steps=5, seed=0)

    assert native(gym.make("Blackjack-v1", sab=False, natural=True)).env.natural
    assert native(gym.make("Blackjack-v1", max_episode_steps=2)).env.time_limit == 2
    monkeypatch.setattr(blackjack, "deck", [1, 10])
    assert not native("Blackjack-v1").native


def test_a_saved_run_goes_on_in_the_same_game(tmp_path):
    def train(steps):
        return td.train(td.QLearning(), "Blackjack-v1", steps=steps, seed=0)

    td.save(train(1001), tmp_path / "run.npz")
    assert td.resume(td.load(tmp_path / "run.npz"), steps=999).q == train(2000).q
