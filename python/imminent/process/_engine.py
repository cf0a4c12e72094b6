"""The classes that are implemented in Rust."""

from imminent._native import create_process_module

globals().update((name, value) for name, value in vars(create_process_module()).items() if name[0] != "_")
