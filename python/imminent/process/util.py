"""Common patterns of processes."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from imminent.process.core import Environment, SimTime
    from imminent.process.events import Event, Process, ProcessGenerator

__all__ = ["start_delayed", "subscribe_at"]


def start_delayed(env: Environment, generator: ProcessGenerator, delay: SimTime) -> Process:
    """Return a process that starts `generator` after `delay`, and whose value is the new process.

    Raises `ValueError` unless `delay` is positive.
    """
    if delay <= 0:
        raise ValueError(f"delay(={delay}) must be > 0.")

    def starter() -> ProcessGenerator:
        yield env.timeout(delay)
        return env.process(generator)

    return env.process(starter())


def subscribe_at(event: Event) -> None:
    """Interrupt the active process when `event` occurs, with the event and its value as the cause.

    Raises `RuntimeError` if `event` has been processed, or if no process is active.
    """
    subscriber = event.env.active_process
    if event.processed:
        raise RuntimeError(f"{event} has already terminated.")
    if subscriber is None:
        raise RuntimeError("`subscribe_at` must be called by a process")

    def signaller() -> ProcessGenerator:
        value = yield event
        if subscriber.is_alive:
            subscriber.interrupt((event, value))

    event.env.process(signaller())
