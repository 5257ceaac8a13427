from .sarsa_lambda import SarsaLambda


class WatkinsQ(SarsaLambda):
    def future(self, step):
        return 0.0 if step.next is None else self.q.max(step.next)

    def keeps_traces(self, step):
        return not step.ends and self.q.value(step.next, step.next_action) == self.future(step)
