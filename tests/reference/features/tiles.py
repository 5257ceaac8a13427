import numpy as np

WORD = 2**32


class Tiles:
    def __init__(self, description):
        self.low, self.high = description.low, description.high
        self.tiles = np.broadcast_to(description.tiles, self.low.shape)
        self.tilings = self.divisor = description.tilings
        self.size = description.size
        self.count = self.size or self.tilings * np.prod(self.tiles + 1)
        self.unit_weights = np.full(self.count, 1 / self.tilings)

    def __call__(self, point):
        # In whole steps of one `tilings`th of a tile, so that shifts add without rounding.
        density = self.tiles * self.tilings / (self.high - self.low)
        steps = ((np.clip(point, self.low, self.high) - self.low) * density).astype(int)
        tilings = np.arange(self.tilings)[:, None]
        odd = np.arange(1, 20 * len(steps), 2)
        shifts = tilings * odd[np.gcd(odd, self.tilings) == 1][: len(steps)] % self.tilings
        cells = np.hstack([tilings, (steps + shifts) // self.tilings])
        if self.size:
            active = [hashed(cell, self.size) for cell in cells.tolist()]
        else:
            active = np.ravel_multi_index(cells.T, (self.tilings, *(self.tiles + 1)))
        return np.bincount(active, minlength=self.count).astype(float)


def hashed(cell, size):
    word = 0
    for number in cell:
        word = (word + number + 0x9E3779B9) % WORD
        word = (word ^ word >> 16) * 0x85EBCA6B % WORD
        word = (word ^ word >> 13) * 0xC2B2AE35 % WORD
        word ^= word >> 16
    return word * size // WORD
