"""Learn tic-tac-toe against a random player, in a loop that the game owns."""

import itertools
import random
from collections import Counter

import tdzero as td

LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]
REWARDS = {"X": 1.0, "O": -1.0, "draw": 0.0, None: 0.0}
opponent = random.Random(0)


def free(board):
    return [cell for cell, mark in enumerate(board) if mark == "."]


def marked(board, cell, mark):
    """The board after a move, and how the game has ended if it has."""
    board = board[:cell] + mark + board[cell + 1 :]
    won = any(board[a] == board[b] == board[c] == mark for a, b, c in LINES)
    return board, mark if won else None if "." in board else "draw"


def play(choose, learn=None):
    board, ending = "." * 9, None
    while ending is None:
        cell = choose(board, free(board))
        after, ending = marked(board, cell, "X")
        if ending is None:
            after, ending = marked(after, opponent.choice(free(after)), "O")
        if learn:
            learn(board, cell, REWARDS[ending], after, ending is not None, next_allowed=free(after))
        board = after
    return ending


boards = map("".join, itertools.product(".XO", repeat=9))
agent = td.QLearning(alpha=td.VisitDecay(power=0.7), gamma=1, policy=td.EpsilonGreedy(0.3))
learner = td.Learner(agent, states=boards, actions=9, seed=0)
for _ in range(40_000):
    play(learner.act, learner.observe)

policy = learner.policy
endings = Counter(play(policy) for _ in range(1000))
print(f"Of 1,000 games: won {endings['X']}, drew {endings['draw']}, lost {endings['O']}")
assert endings["X"] >= 950
