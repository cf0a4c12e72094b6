"""Replications and parameter sweeps."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any, SupportsFloat

from imminent import _native
from imminent._errors import BuildError, ModelWarning, SimulationError
from imminent._factory import Overrides, Path, Source
from imminent._sweep_report import SweepReport

_MAX_VALUE_COUNT = 1_000_001
"""More values than a sweep accepts, so that an endless iterator is rejected."""


def sweep(
    model: object,
    *,
    vary: Mapping[str, Iterable[Any]] | None = None,
    parameters: Mapping[str, Any] | None = None,
    scenarios: bool | Iterable[str] | Mapping[str, Mapping[str, Any]] = False,
    baseline: str | Mapping[str, Any] | None = None,
    replications: int = 10,
    precision: float | str | Mapping[str, float | str] | None = None,
    minimize: str | None = None,
    maximize: str | None = None,
    subject_to: str | Iterable[str] = (),
    indifference: float | str | None = None,
    max_replications: int = 10_000,
    confidence: float = 0.95,
    results: str | Iterable[str] = (),
    until: SupportsFloat | None = None,
    warm_up: SupportsFloat | None = None,
    seed: int = 1,
    restore: Path | bytes | None = None,
    workers: int | None = None,
    visits: bool = False,
) -> SweepReport:
    """Replicate a model at every combination of the values in `vary`, on every core.

    Args:
        model: A model file, a function from keyword parameters to a model, or a function from those and
            `seed` to a dictionary of numbers. A model object is copied for each run.
        vary: The values of each varied parameter.
        parameters: The values of the fixed parameters.
        scenarios: Named sets of parameters, which become the first factor, `scenario`. For those of a
            model file, pass their names, or `True` for all.
        baseline: The scenario, or the values of varied parameters, with which to compare each point.
        replications: The number of runs at each design point; with `precision`, the initial number.
        precision: The half-width that the intervals must reach, such as `0.05`, `"2%"`,
            `"desk.wait=2%"` or `{"desk.wait": "2%"}`.
        minimize: The result whose lowest mean to find, with more runs where the choice is close.
        maximize: The result whose highest mean to find.
        subject_to: The bounds that the means of the best point must meet, such as `"desk.wait < 2"`.
        indifference: The margin within which any point counts as the best, such as `0.5` or `"1%"`.
        max_replications: The maximum number of runs at a point, for `precision` and the best point.
        confidence: The level of the intervals.
        results: The results, or the components, to keep. `*` matches any text. The default is all.
        until: The end time, in place of the model's own.
        warm_up: The time at which statistics start, in place of the model's own.
        seed: Replication `r` has the seed `seed * 1_000_000 + r` at every point.
        restore: A checkpoint from which every run starts, with new random streams and statistics.
        workers: The number of concurrent runs. With 1, the runs execute in this process.
        visits: Whether to repeat the runs in this process, to record their visits in the report.

    A failed run is left out, with a `ModelWarning`. If all fail, `SimulationError` has the first traceback.
    """
    vary = {name: _read_iterator(values) for name, values in (vary or {}).items()} or None
    arguments = dict(locals())
    if workers is not None and not 1 <= workers <= 4096:
        raise BuildError(f"`workers` must be from 1 to 4096, not {workers}")
    objective, constraints = minimize or maximize, _list_texts(subject_to)
    if (minimize and maximize) or (not objective and (constraints or indifference is not None)):
        raise BuildError("`subject_to` and `indifference` need one of `minimize` and `maximize`, not both")
    source = Source(model, seed=seed, is_sweep=True)
    names = _list_texts(results)
    precisions = _list_precisions(precision)
    names_scenario = isinstance(baseline, str) and "=" not in baseline
    options = {
        "parameters": source.register_parameters(parameters),
        "factors": [(name, _register_factor(source, name, it)) for name, it in (vary or {}).items()],
        "scenarios": _register_scenarios(source, scenarios),
        "has_all_scenarios": scenarios is True or (scenarios is False and names_scenario),
        "baseline": _format_baseline(source, baseline),
        "objective": objective and (objective, bool(maximize)),
        "constraints": constraints,
        "indifference": None if indifference is None else str(indifference),
        "replications": replications,
        "precisions": precisions,
        "max_replications": max_replications,
        "confidence": confidence,
        "results": names,
        "seed": seed,
        "records_visits": visits,
    }
    recipe = source.create_recipe(until=until, warm_up=warm_up, restore=restore)
    data = _native.run_sweep(recipe, options, workers)
    report = SweepReport(data, source, recipe, _format_call(arguments))
    names += [it.split("=")[0] for it in precisions if "=" in it] + _list_texts(objective or ())
    _report_problems(report, len(data.list_runs()), names)
    return report


def _format_call(arguments: Mapping[str, Any]) -> str:
    """Return the call of `sweep` with the arguments that differ from their defaults."""
    keywords = [
        f"{name}={_format_argument(arguments[name])}"
        for name, default in (sweep.__kwdefaults__ or {}).items()
        if repr(arguments[name]) != repr(default)
    ]
    return f"im.sweep({', '.join([_format_argument(arguments['model']), *keywords])})"


def _format_argument(value: object) -> str:
    match value:
        case Mapping():
            return f"{{{', '.join(f'{key!r}: {_format_argument(it)}' for key, it in value.items())}}}"
        case list() | tuple():
            return f"[{', '.join(map(_format_argument, value))}]"
        case os.PathLike():
            return repr(os.fspath(value))
        case bytes():
            return "checkpoint"
    # The default representation has an address, which would differ in each run of a script.
    is_opaque = type(value).__repr__ is object.__repr__ or isinstance(value, _native.Coupled)
    return str(getattr(value, "__name__", f"{type(value).__name__}(...)" if is_opaque else repr(value)))


def _format_baseline(source: Source, baseline: str | Mapping[str, Any] | None) -> str | None:
    if isinstance(baseline, Mapping):
        return ",".join(f"{name}={source.register_value(name, it)}" for name, it in baseline.items())
    return baseline


def _read_iterator(values: Iterable[Any]) -> Iterable[Any]:
    return list(islice(values, _MAX_VALUE_COUNT)) if isinstance(values, Iterator) else values


def _list_texts(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _register_scenarios(source: Source, scenarios: Any) -> list[tuple[str, Overrides | None]]:
    if isinstance(scenarios, Mapping):
        return [(name, source.register_parameters(it)) for name, it in scenarios.items()]
    return [] if isinstance(scenarios, bool) else [(name, None) for name in _list_texts(scenarios)]


def _register_factor(source: Source, name: str, values: Iterable[Any]) -> list[str]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise TypeError(f"`vary` needs a list of values for `{name}`, not {values!r}")
    return [source.register_value(name, value) for value in islice(values, _MAX_VALUE_COUNT)]


def _list_precisions(precision: float | str | Mapping[str, float | str] | None) -> list[str]:
    if isinstance(precision, Mapping):
        return [f"{name}={half_width}" for name, half_width in precision.items()]
    return [] if precision is None else [str(precision)]


def _report_problems(report: SweepReport, run_count: int, named_results: list[str]) -> None:
    messages = list(report.warnings)
    if report.failures:
        parameters, seed, message = report.failures[0]
        values = "".join(f"{name}={value}, " for name, value in parameters.items())
        summary = f"{len(report.failures)} of {run_count} runs failed. With {values}seed={seed}:"
        if len(report.failures) == run_count:
            raise SimulationError(f"{summary}\n{message}")
        messages.append(f"{summary}\n{message}")
    # The results of a function are known only after it has run.
    for name in named_results:
        pattern = name.strip().replace("[", "[[]") + "*"
        if not any(fnmatchcase(key, pattern) for key in report.result_names):
            raise BuildError(f"the model reports no result `{name}`; it has {report.result_names[:12]}")
    for message in messages:
        warnings.warn(message, ModelWarning, stacklevel=3)
