"""Tells the extension module how `pickle` would copy a message."""

import copyreg
import enum
import pickle
import types
from typing import Literal

_SHARED = (type, enum.Enum, types.FunctionType)
_HOOKS = ("__reduce_ex__", "__reduce__", "__getstate__", "__new__", "__setattr__", "__getattribute__")
_OPTIONAL_HOOKS = ("__setstate__", "__getnewargs__", "__getnewargs_ex__", "__slots__", "__getattr__")


def classify(message_class: type) -> Literal["shared", "plain", "custom"]:
    """Return whether instances need no copy, are only their attributes, or must be pickled."""
    if issubclass(message_class, _SHARED) or message_class in (bytes, complex, range):
        return "shared"
    is_plain = (
        message_class is not object
        and message_class not in copyreg.dispatch_table
        and all(getattr(message_class, name) is getattr(object, name) for name in _HOOKS)
        and not any(vars(base).get(name) for base in message_class.__mro__ for name in _OPTIONAL_HOOKS)
        and message_class.__dictoffset__ != 0
    )
    return "plain" if is_plain else "custom"


def copy_by_pickle(message: object) -> object:
    """Return a deep copy of `message`."""
    return pickle.loads(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
