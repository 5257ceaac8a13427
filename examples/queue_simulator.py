"""When should a server pay to work faster? One problem as a simulator, and as a model."""

import tdzero as td

ROOM, ARRIVAL = 20, 0.5


def service(fast):
    return 0.8 if fast else 0.4


def reward(waiting, fast):
    return -0.1 * waiting - 0.5 * fast


def reset(rng):
    return rng.integers(0, ROOM + 1)


def step(waiting, fast, rng):
    arrives = rng.random() < ARRIVAL
    leaves = waiting > 0 and rng.random() < service(fast)
    return min(waiting + arrives - leaves, ROOM), reward(waiting, fast), False


def outcomes(waiting, fast):
    leaving = service(fast) if waiting else 0.0
    for arrives, p in ((1, ARRIVAL), (0, 1 - ARRIVAL)):
        for leaves, q in ((1, leaving), (0, 1 - leaving)):
            if q > 0:
                yield p * q, min(waiting + arrives - leaves, ROOM), reward(waiting, fast), False


simulator = td.Simulator(reset, step, states=ROOM + 1, actions=2, time_limit=50, compile=True)
agent = td.QLearning(alpha=td.VisitDecay(power=0.6), gamma=0.95, policy=td.EpsilonGreedy(0.3))
learned = td.train(agent, simulator, steps=20_000_000, seed=0).policy

model = td.MDP.explore(0, 2, outcomes, states=ROOM + 1)
best = td.solve(model, gamma=0.95)
for name, policy in (("learned", learned), ("optimal", best.policy)):
    speeds = "".join("F" if policy(waiting) else "." for waiting in range(ROOM + 1))
    print(f"{name}: {speeds}  worth {td.evaluate(model, policy, gamma=0.95).value(0):.3f}")
assert td.evaluate(model, learned, gamma=0.95).value(0) > 1.02 * best.value(0)
