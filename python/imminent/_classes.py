"""Loads the Python classes that model files name."""

from __future__ import annotations

import contextlib
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from imminent._errors import BuildError

_SCALAR_TYPE_NAMES = ("bool", "float", "int", "str")

_loaded: dict[Path, tuple[bytes, ModuleType]] = {}
"""The source and the module of each file that has been run here."""


def load_class(path: Path, name: str) -> tuple[Any, list[tuple[str, bool, str]], bool]:
    """Return the class or function `name` of a file, its parameters, and whether it takes others too.

    A parameter is its name, whether it is required, and the name of its type if that is a scalar.
    """
    factory = getattr(_load_module(path), name, None)
    if not callable(factory):
        raise BuildError(f"`{path}` defines no class or function `{name}`")
    parameters = inspect.signature(factory).parameters.values()
    named = [it for it in parameters if it.kind in (it.POSITIONAL_OR_KEYWORD, it.KEYWORD_ONLY)]
    descriptions = [(it.name, it.default is it.empty, _get_type_name(it)) for it in named]
    return factory, descriptions, any(it.kind is it.VAR_KEYWORD for it in parameters)


def _get_type_name(parameter: inspect.Parameter) -> str:
    annotation = parameter.annotation
    if annotation is parameter.empty:
        annotation = type(parameter.default)
    name = getattr(annotation, "__name__", annotation)
    return name if name in _SCALAR_TYPE_NAMES else ""


def _load_module(given_path: Path) -> ModuleType:
    """Run the file, unless the program has imported it, or it is unchanged since it last ran here."""
    path = given_path.resolve()
    try:
        source = path.read_bytes()
    except OSError as error:
        raise BuildError(f"cannot read `{given_path}`: {error.strerror}") from None
    if path in _loaded and _loaded[path][0] == source:
        return _loaded[path][1]
    for name in (path.stem, "__main__"):
        file = getattr(sys.modules.get(name), "__file__", None)
        if path not in _loaded and file and Path(file).resolve() == path:
            return sys.modules[name]

    # pickle finds a class through `sys.modules`.
    name = _loaded[path][1].__name__ if path in _loaded else _choose_module_name(path)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        sys.modules.pop(name, None)
        raise
    finally:
        with contextlib.suppress(ValueError):
            sys.path.remove(str(path.parent))
    _loaded[path] = source, module
    return module


def _choose_module_name(path: Path) -> str:
    name = path.stem.replace(".", "_")
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    return name
