"""The time advance of a passive model."""

from imminent._atomic import INFINITY

__all__ = ["INFINITY"]
