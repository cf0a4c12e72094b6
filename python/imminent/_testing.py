"""The test bench, and the automatic checks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, SupportsFloat

from imminent import _native
from imminent._factory import Source

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Mapping

_HALF_TICK = 0.5e-9


class Bench(_native.Bench):
    """Executes one atomic or coupled model step by step, and asserts its behavior.

    Actions, such as `input` and `step`, advance the model. The `expect_*` methods test the result of the
    latest action, and raise `AssertionError` with the trajectory. Both return the bench, so calls chain.
    """

    def expect_output(self, port: str | _native.Endpoint, expected: Iterable[Any]) -> Self:
        """Assert that `port` sent exactly these messages, in order, during the latest action."""
        __tracebackhide__ = True
        actual = [message for _, message in self.outputs(port)]
        return self._expect_equal(f"the output on `{port}`", actual, list(expected))

    def expect_no_output(self) -> Self:
        """Assert that no port sent a message during the latest action."""
        __tracebackhide__ = True
        return self._expect_equal("the output", [message for _, message in self.outputs()], [])

    def expect_time(self, expected: SupportsFloat) -> Self:
        """Assert that the current time is `expected`, to the nearest tick."""
        __tracebackhide__ = True
        return self._expect_time("the time", self.now, float(expected))

    def expect_time_advance(self, expected: SupportsFloat) -> Self:
        """Assert that the time until the next step is `expected`, to the nearest tick."""
        __tracebackhide__ = True
        return self._expect_time("the time advance", self.time_advance, float(expected))

    def expect_passive(self) -> Self:
        """Assert that no event is scheduled."""
        __tracebackhide__ = True
        return self.expect_time_advance(float("inf"))

    def expect_phase(self, expected: str, path: str = "model") -> Self:
        """Assert that the phase of the model, or of its component at `path`, is `expected`."""
        __tracebackhide__ = True
        return self._expect_equal("the phase", self.component(path).phase, expected)

    def expect_state(self, read: Callable[[Any], object], expected: object, path: str = "model") -> Self:
        """Assert that `read` returns `expected` for the model, or for its component at `path`."""
        __tracebackhide__ = True
        return self._expect_equal("the state", read(self.state(path)), expected)

    def _expect_time(self, name: str, actual: float, expected: float) -> Self:
        __tracebackhide__ = True
        return self if abs(actual - expected) <= _HALF_TICK else self._expect_equal(name, actual, expected)

    def _expect_equal(self, name: str, actual: object, expected: object) -> Self:
        __tracebackhide__ = True
        if actual != expected:
            error = AssertionError(
                f"at time {self.now}: expected {name} to be {expected!r}, but it is {actual!r}"
            )
            error.add_note(self.trajectory)
            raise error
        return self


@dataclass(frozen=True)
class Finding:
    """One modeling error. `kind` is such as `"bag_order"`, `"shared_mutation"` or `"output_mutation"`."""

    kind: str
    component: str | None
    time: float | None
    message: str


@dataclass(frozen=True, repr=False)
class CheckReport:
    """The result of `check`. It is true if there are no findings."""

    findings: list[Finding]
    warnings: list[str]
    unconnected_ports: list[str]
    text: str

    @property
    def passed(self) -> bool:
        """Whether there are no findings."""
        return not self.findings

    def assert_passed(self) -> None:
        """Raise `AssertionError` with the text of the report if there are findings."""
        __tracebackhide__ = True
        if self.findings:
            raise AssertionError(self.text)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join([*(f"warning: {warning}" for warning in self.warnings), self.text])


def check(
    model: object,
    *,
    until: SupportsFloat | None = None,
    parameters: Mapping[str, Any] | None = None,
    seed: int = 1,
) -> CheckReport:
    """Run a model several times, and report the modeling errors that need no expected values.

    `model` is a model file, a function that builds a model, or a model object, which is copied for each run.
    Without an end time, a run ends after about 200,000 transitions.
    """
    source = Source(model, seed=seed)
    text, report = _native.run_check(
        source.create_recipe(until=until), source.register_parameters(parameters), seed
    )
    findings = [
        Finding(
            it["mistake"], it["component"], None if it["time"] is None else float(it["time"]), it["message"]
        )
        for it in report["findings"]
    ]
    return CheckReport(findings, report["warnings"], report["unconnected"], text)
