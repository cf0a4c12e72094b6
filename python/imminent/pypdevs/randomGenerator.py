"""A random number generator that is part of a model's state."""

import random


class RandomGenerator:
    """A generator whose whole state is `seed`, which each draw replaces."""

    def __init__(self, seed: float) -> None:
        self.seed = seed

    def uniform(self, a: float, b: float) -> float:
        """Return a number between `a` and `b`."""
        # Stored results depend on the fact that a draw reseeds the global generator.
        random.seed(self.seed)
        value, self.seed = random.uniform(a, b), random.random()
        return value

    def random(self) -> float:
        """Return a number between 0 and 1."""
        return self.uniform(0, 1)

    def copy(self) -> "RandomGenerator":
        """Return a generator with the same state."""
        return RandomGenerator(self.seed)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, RandomGenerator) and self.seed == other.seed

    def __hash__(self) -> int:
        return hash(self.seed)
