"""The random streams of components."""

from __future__ import annotations

import random
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from imminent._native import RandomStream


class Random(random.Random):
    """A component's own random stream, from `Setup.random`. It has every distribution of `random.Random`.

    `random`, `exponential` and `draw` give the same numbers as the component's stream does in Rust.
    """

    def __init__(self, stream: RandomStream) -> None:
        self.gauss_next = None
        self._stream = stream
        # These hide the methods below, which saves a Python call for each draw.
        vars(self).update(random=stream.random, exponential=stream.exponential, draw=stream.draw)

    def random(self) -> float:
        """Return a float in [0, 1)."""
        return self._stream.random()

    def exponential(self, mean: float, /) -> float:
        """Return an exponential variate with this mean."""
        return self._stream.exponential(mean)

    def draw(self, formula: str, /) -> float:
        """Evaluate a formula of model files, such as `"triangular(1, 2, 5)"`."""
        return self._stream.draw(formula)

    def getrandbits(self, k: int, /) -> int:
        """Return a non-negative integer with `k` random bits."""
        if k < 0:
            raise ValueError(f"the number of bits must not be negative, not {k}")
        bits = 0
        for _ in range(-(-k // 64)):
            bits = bits << 64 | self._stream.draw_bits()
        return bits >> -k % 64

    def seed(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Raise `TypeError`, since the simulation's seed determines the stream."""
        raise TypeError("a component's stream cannot be seeded; pass `seed` to `im.Simulation`")

    def getstate(self) -> tuple[Any, ...]:
        """Return the state, for `setstate`."""
        return (*self._stream.__getnewargs__(), self.gauss_next)

    def setstate(self, state: tuple[Any, ...]) -> None:
        """Restore a state from `getstate`."""
        Random.__init__(self, type(self._stream)(state[0]))
        self.gauss_next = state[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return Random, (self._stream,), {"gauss_next": self.gauss_next}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        return "Random"
