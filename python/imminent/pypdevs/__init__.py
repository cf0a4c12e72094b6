"""Runs PythonPDEVS 2.4 models, with `imminent.pypdevs` in place of `pypdevs` in their imports.

The modules are `DEVS`, `simulator`, `minimal`, `infinity`, `randomGenerator`, `util`,
`accurate_time`, `tracer` and `tracers`.
"""

# The extension module recognizes PythonPDEVS models once these are imported.
from imminent.pypdevs import _component as _component
from imminent.pypdevs import _copy as _copy
