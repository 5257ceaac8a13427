class Scaled:
    def __init__(self, description):
        self.low, self.high = description.low, description.high
        self.divisor = len(self.low)

    def __call__(self, point):
        return 2 * (point - self.low) / (self.high - self.low) - 1
