"""Shared resources: usage slots in `resource`, amounts in `container` and objects in `store`."""

from imminent.process.resources import base, container, resource, store

__all__ = ["base", "container", "resource", "store"]
