"""A resource that holds an amount."""

from typing import TypeAlias

from imminent.process._engine import Container, Event
from imminent.process.resources.base import Get, Put

__all__ = ["Container", "ContainerAmount", "ContainerGet", "ContainerPut"]

ContainerAmount: TypeAlias = int | float


class ContainerPut(Put[Container]):
    """A request to add `amount` once it fits. It raises `ValueError` unless `amount` is positive."""

    amount: ContainerAmount = Event._operand

    def __init__(self, container: Container, amount: ContainerAmount) -> None:
        self._prepare_amount(amount)
        super().__init__(container)


class ContainerGet(Get[Container]):
    """A request to take `amount` once it is available. It raises `ValueError` unless `amount` is positive."""

    amount: ContainerAmount = Event._operand

    def __init__(self, container: Container, amount: ContainerAmount) -> None:
        self._prepare_amount(amount)
        super().__init__(container)
