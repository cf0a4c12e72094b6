"""The global random generators: that of `random`, and NumPy's if it has been imported."""

import random
import sys
from typing import Any


def seed_global_generators(seed: int) -> None:
    """Seed both generators, whose state the workers of a sweep would otherwise all inherit."""
    random.seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed([seed >> 32, seed & 0xFFFFFFFF])


def get_generator_states() -> tuple[Any, Any]:
    """Return the state of each generator as a tuple of built-in values, or `None` if it is not in use."""
    numpy_random = sys.modules.get("numpy.random")
    numpy_state = numpy_random and numpy_random.get_state()
    # A program may have installed another bit generator, whose state is a dictionary.
    if not isinstance(numpy_state, tuple):
        return random.getstate(), None
    name, key, *rest = numpy_state
    return random.getstate(), (name, tuple(key.tolist()), *rest)


def set_generator_states(python_state: Any, numpy_state: Any) -> None:
    """Restore each state from `get_generator_states` that is not `None`."""
    if python_state:
        random.setstate(python_state)
    if numpy_state and "numpy" in sys.modules:
        sys.modules["numpy"].random.set_state(numpy_state)
