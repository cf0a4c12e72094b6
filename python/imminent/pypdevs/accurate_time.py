"""The wall clock."""

from time import sleep, time

__all__ = ["sleep", "time"]
