from .sarsa import Sarsa


class ExpectedSarsa(Sarsa):
    picks_first = False

    def future(self, step):
        return 0.0 if step.next is None else self.chances(step.next) @ self.q.row(step.next)
