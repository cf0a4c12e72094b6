"""The calls to the operating system and the interpreter for the worker processes."""

import contextlib
import gc
import os
import signal
import sys
import warnings


def flush_streams() -> None:
    """Write what has been printed."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def fork_worker() -> int:
    """Fork, and return the worker's process ID, or 0 in the worker."""
    flush_streams()
    with warnings.catch_warnings():
        # Python 3.12 and later warn of any other thread, such as those that read the workers' results.
        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
        process_id = os.fork()
    if process_id == 0:
        # Ctrl-C reaches the whole process group, and the parent then ends its workers.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        # A collection would otherwise visit each inherited object, and so copy its page.
        gc.freeze()
    return process_id


def reap_worker(process_id: int) -> str:
    """Kill a worker if it is running, and describe how it ended."""
    try:
        os.kill(process_id, signal.SIGKILL)
        code = os.waitstatus_to_exitcode(os.waitpid(process_id, 0)[1])
    except (ProcessLookupError, ChildProcessError):
        return "the worker process ended"
    cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exit code {code}"
    return f"the worker process ended with {cause}"
