"""The base classes of resources and of their requests."""

from typing import Any, Generic, TypeVar

from imminent.process._engine import BaseResource, ResourceEvent

__all__ = ["BaseResource", "Get", "GetType", "Put", "PutType", "ResourceType"]

ResourceType = TypeVar("ResourceType", bound="BaseResource[Any, Any]")


class Put(ResourceEvent, Generic[ResourceType]):
    """A request to put something into `resource`. The end of a `with` block cancels it if it still waits."""

    resource: ResourceType

    def __init__(self, resource: ResourceType) -> None:
        self._submit(resource, True)


class Get(ResourceEvent, Generic[ResourceType]):
    """A request to get something from `resource`. The end of a `with` block cancels it if it still waits."""

    resource: ResourceType

    def __init__(self, resource: ResourceType) -> None:
        self._submit(resource, False)


PutType = TypeVar("PutType", bound=Put[Any])
GetType = TypeVar("GetType", bound=Get[Any])
