"""The library blocks, with the parameters of model files. `help(im.blocks.Server)` describes one.

An argument is a number, a formula in a string such as `"exponential(3)"`, or a list or a dictionary of those.
"""

from __future__ import annotations

from functools import partial
from inspect import Parameter, Signature
from typing import Any

from imminent._native import Block, describe_blocks


def _format_docstring(block: dict[str, Any]) -> str:
    sections = {
        "Parameters": [(f"{it['name']} ({it['default']})", it["description"]) for it in block["parameters"]],
        "Inputs": block["inputs"],
        "Outputs": block["outputs"],
        "Results": block["results"],
    }
    lines = [block["description"]]
    for title, rows in sections.items():
        if rows:
            lines += ["", f"{title}:", *(f"    {name}: {text}" for name, text in rows)]
    return "\n".join(lines)


def _format_block(instance: Any) -> str:
    arguments = ", ".join(f"{name}={value!r}" for name, value in instance._arguments.items())
    return f"{type(instance).__name__}({arguments})"


def _create_class(block: dict[str, Any]) -> type[Block]:
    class_name = block["name"].title().replace("_", "")
    parameters = [
        Parameter(it["name"], Parameter.KEYWORD_ONLY, default=Parameter.empty if it["is_required"] else None)
        for it in block["parameters"]
    ]

    def create_block(cls: type[Block], *positional: Any, **arguments: Any) -> Any:
        if positional:
            raise TypeError(f"the arguments of {class_name} need their names: {Signature(parameters)}")
        instance: Any = Block.__new__(cls, block["name"], arguments)
        instance._arguments = arguments
        return instance

    namespace = {
        "__new__": create_block,
        "__doc__": _format_docstring(block),
        "__signature__": Signature(parameters),
        "__module__": __name__,
        "__slots__": ("_arguments",),
        "__repr__": _format_block,
        "__reduce__": lambda self: (partial(type(self), **self._arguments), ()),
    }
    return type(class_name, (Block,), namespace)


_CLASSES = {block_class.__name__: block_class for block_class in map(_create_class, describe_blocks())}
globals().update(_CLASSES)
__all__ = list(_CLASSES)
