"""The package's exceptions and warnings. An exception that a model raises keeps its own type."""


class Error(Exception):
    """The base class of the package's exceptions."""


class BuildError(Error, ValueError):
    """A model, a model file or an option is invalid. Nothing has run."""


class SimulationError(Error, RuntimeError):
    """A run cannot continue, such as after a zero-time loop or the failure of a block."""


class ModelWarning(UserWarning):
    """A component has found that one of its results is easy to misread."""
