"""Model files, and functions that build a model from keyword parameters."""

from __future__ import annotations

import ast
import inspect
import os
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any, SupportsFloat, TypeAlias

from imminent import _native
from imminent._errors import BuildError

Path: TypeAlias = str | os.PathLike[str]
Overrides: TypeAlias = list[tuple[str, str]]
"""The name and the text of each parameter value. The tools in Rust pass values only as text."""


def load(path: Path, parameters: Mapping[str, Any] | None = None) -> _native.ModelFile:
    """Load a model file. A parameter value is a number, or a formula in a string.

    A component with a `type` such as `"models.py:Processor"` runs the code of that Python file, so load a
    model file only if you would run a script from the same source.
    """
    return _native.ModelFile(path, [(name, _format_value(it)) for name, it in (parameters or {}).items()])


def _format_value(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(getattr(value, "__name__", value))


def _parse_value(text: str, parameter: inspect.Parameter | None) -> Any:
    """Convert a value from the command line. Anything but a literal or a fraction stays a string."""
    if parameter and (parameter.annotation in (str, "str") or isinstance(parameter.default, str)):
        return text
    parsers: list[Callable[[str], Any]] = [
        {"true": True, "false": False}.__getitem__,
        ast.literal_eval,
        float,
        lambda text: float(Fraction(text)),
    ]
    for parse in parsers:
        try:
            return parse(text)
        except (KeyError, ValueError, SyntaxError, TypeError, ZeroDivisionError):
            continue
    return text


class Source:
    """What a tool builds its models from: a model file, a model, or a function.

    If the function has a parameter `seed`, `seed` is passed for it, or each run's seed if `is_sweep`.
    """

    def __init__(self, model: object, *, seed: int | None = None, is_sweep: bool = False) -> None:
        self._model = load(model) if isinstance(model, str | os.PathLike) else model
        self._seed, self._is_sweep = seed, is_sweep
        self._values: dict[tuple[str, str], Any] = {}
        self._is_function = callable(model)
        all_parameters = inspect.signature(model).parameters.values() if callable(model) else ()
        self._takes_any_name = any(it.kind is it.VAR_KEYWORD for it in all_parameters)
        self._parameters = {
            it.name: it for it in all_parameters if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)
        }
        self._takes_seed = seed is not None and self._parameters.pop("seed", None) is not None
        self.performs_runs = is_sweep and self._takes_seed
        """Whether the function may return the results of a run instead of a model."""

    @property
    def name(self) -> str:
        """The name that the viewer shows."""
        if isinstance(self._model, _native.ModelFile):
            return self._model.path.stem
        return str(getattr(self._model, "__name__", type(self._model).__name__))

    def read_model_file(self) -> str | None:
        """Return the text of the model file, if the model comes from one that can be read again."""
        if isinstance(self._model, _native.ModelFile) and self._model.path.is_file():
            return self._model.path.read_text(encoding="utf-8", errors="replace")
        return None

    def create_recipe(
        self,
        *,
        until: SupportsFloat | None = None,
        warm_up: SupportsFloat | None = None,
        restore: Path | bytes | None = None,
    ) -> _native.Recipe:
        """Return the object through which the tools in Rust build the model."""
        source = self if self._is_function else self._model
        return _native.Recipe(
            source, is_factory=self._is_function, until=until, warm_up=warm_up, restore=restore
        )

    def register_value(self, name: str, value: Any) -> str:
        """Return the text that stands for `value` of the parameter `name`, and remember the value."""
        text = _format_value(value)
        # Different objects can have the same text, as lambda functions do.
        other = self._values.get((name, text), value)
        is_same = other is value or (type(other) is type(value) and type(value) in (int, float, str))
        if self._is_function and not is_same:
            text += f" #{len(self._values) + 1}"
        self._values[name, text] = value
        return text

    def register_parameters(self, parameters: Mapping[str, Any] | None) -> Overrides:
        """Return `parameters` as text, and remember their values."""
        return [(name, self.register_value(name, value)) for name, value in (parameters or {}).items()]

    def get_value(self, name: str, text: str) -> Any:
        """Return the value that `text` stands for."""
        if (name, text) in self._values:
            return self._values[name, text]
        return _parse_value(text, self._parameters.get(name))

    def list_parameters(self, overrides: Overrides) -> Overrides:
        """Return the text of each parameter of the function."""
        defaults = {name: _format_value(it.default) for name, it in self._parameters.items()}
        return list((defaults | dict(overrides)).items())

    def call(self, overrides: Overrides, seed: int | None) -> Any:
        """Call the function."""
        assert callable(self._model)
        arguments = {name: self.get_value(name, text) for name, text in overrides}
        return self._model(**arguments, **({"seed": seed} if self._takes_seed else {}))

    def build(self, overrides: Overrides) -> object:
        """Return the function's model, or `self` if the function performs whole runs of a sweep."""
        self._validate_names([name for name, _ in overrides])
        if not self.performs_runs:
            model = self.call(overrides, self._seed)
            if not (self._is_sweep and isinstance(model, Mapping)):
                return model
            self.performs_runs = True
        return self

    def _validate_names(self, names: list[str]) -> None:
        for name in names:
            if name == "seed" and self._takes_seed:
                raise BuildError("`seed` cannot be set or varied as a parameter; use the argument `seed`")
            if name not in self._parameters and not self._takes_any_name:
                valid = f"`{'`, `'.join(self._parameters)}`" if self._parameters else "none"
                raise BuildError(f"`{self.name}` has no parameter `{name}`; it has {valid}")
        for name, parameter in self._parameters.items():
            if parameter.default is parameter.empty and name not in names:
                raise BuildError(f"`{self.name}` needs a value for its parameter `{name}`")
