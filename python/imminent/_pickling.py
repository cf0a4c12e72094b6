"""Saves and restores the state of one atomic model. The model object itself is kept."""

from __future__ import annotations

import io
import pickle
from types import FunctionType, ModuleType
from typing import Any

from imminent._atomic import Atomic
from imminent._generators import get_generator_states, set_generator_states
from imminent._native import RandomStream


class StateCodec:
    """Converts between bytes and the state of an `Atomic`, which has not been initialized yet.

    If `saves_generators`, the state includes each global random generator that has been used since.
    """

    structural_attributes = frozenset(["inputs", "outputs", "_imminent_is_started"])
    """The attributes that each build of the model sets again."""

    def __init__(self, model: Any, saves_generators: bool) -> None:
        self.model = model
        self._generator_hashes = [hash(it) for it in get_generator_states()] if saves_generators else []
        # `pickle` rejects a lambda or a local function, but each build creates one that is a parameter again.
        self._functions = {
            name: (value, closure)
            for name, value in self.list_attributes()
            if isinstance(value, FunctionType) and (closure := _read_constant_closure(value)) is not None
        }

    def get_reference(self, value: object) -> Any:
        """Return what stands for `value` in a pickle if it is part of the structure, and otherwise `None`."""
        # The state may refer to the model, as a bound method does.
        if value is self.model:
            return ()
        if isinstance(value, FunctionType):
            candidate = value, _read_constant_closure(value)
            return next((name for name, it in self._functions.items() if it == candidate), None)
        if isinstance(value, Atomic) and hasattr(value, "_imminent_is_started"):
            raise pickle.PicklingError(f"its state refers to another component, a {type(value).__name__}")
        return None

    def resolve_reference(self, reference: Any) -> object:
        """Return the object for a result of `get_reference`."""
        return self._functions[reference][0] if reference else self.model

    def list_attributes(self) -> list[tuple[str, Any]]:
        """Return the attributes that are not structural, whatever `__getstate__` selects."""
        return list(self._merge_attributes(object.__getstate__(self.model)).items())

    def dump(self, value: object) -> bytes:
        """Return the pickle of a part of the state."""
        file = io.BytesIO()
        _Pickler(file, self).dump(value)
        return file.getvalue()

    def save(self) -> bytes:
        """Return the pickle of the state."""
        state = self.model.__getstate__()
        file = io.BytesIO()
        pickler = _Pickler(file, self)
        pickler.dump(state if hasattr(self.model, "__setstate__") else self._merge_attributes(state))
        # The pickler's memo makes these the same objects as those in the state.
        streams = [value for _, value in pickler.memo.copy().values() if isinstance(value, RandomStream)]
        generators = (
            zip(get_generator_states(), self._generator_hashes, strict=True) if self._generator_hashes else ()
        )
        pickler.dump((streams, [None if hash(it) == initial else it for it, initial in generators]))
        return file.getvalue()

    def load(self, data: bytes, new_seed: int | None) -> None:
        """Restore a state from `save`. With `new_seed`, reseed its streams and keep the global generators."""
        unpickler = _Unpickler(data, self)
        state, (streams, generator_states) = unpickler.load(), unpickler.load()
        if new_seed is not None:
            for stream in streams:
                stream.reseed(new_seed)
        elif generator_states:
            set_generator_states(*generator_states)
        if hasattr(self.model, "__setstate__"):
            self.model.__setstate__(state)
            return
        for name, value in state.items():
            object.__setattr__(self.model, name, value)

    def _merge_attributes(self, state: Any) -> dict[str, Any]:
        """Convert a default state, which is `None`, a dictionary, or a pair of those with the slots."""
        parts = state if isinstance(state, tuple) else [state]
        attributes = (item for part in parts for item in (part or {}).items())
        return {name: value for name, value in attributes if name not in self.structural_attributes}


def _read_constant_closure(function: FunctionType) -> list[object] | None:
    """Return the captured variables and the defaults of `function`, or `None` if one can hold state."""
    try:
        values = [cell.cell_contents for cell in function.__closure__ or ()]
    except ValueError:
        return None
    values += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    return (
        values if all(isinstance(it, float | int | str | type | ModuleType | None) for it in values) else None
    )


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, codec: StateCodec) -> None:
        self._codec = codec
        super().__init__(file, protocol=5)

    def persistent_id(self, value: object) -> Any:
        return self._codec.get_reference(value)


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, codec: StateCodec) -> None:
        self._codec = codec
        super().__init__(io.BytesIO(data))

    def persistent_load(self, reference: Any) -> object:
        return self._codec.resolve_reference(reference)
