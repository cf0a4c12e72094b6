"""Delays Ctrl-C until the end of a step, so that the run can continue afterwards."""

from __future__ import annotations

# The wrappers in `signal` convert to enumerations, which takes longer than a short run.
import _signal  # type: ignore[import-not-found]
import _thread
import threading

STEP_TIMEOUT = 0.5
"""The seconds after which a model that has not returned gets the `KeyboardInterrupt` itself."""


class InterruptDeferral:
    """Replaces the default handler of SIGINT until `close`. It leaves any other handler in place."""

    def __init__(self) -> None:
        self._timer: threading.Timer | None = None
        self._is_pending = False
        self._is_installed = (
            _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler
            and threading.current_thread() is threading.main_thread()
        )
        if self._is_installed:
            _signal.signal(_signal.SIGINT, self._handle_signal)

    def _handle_signal(self, _number: int, _frame: object) -> None:
        self.poll()
        self._is_pending = True
        self._timer = threading.Timer(STEP_TIMEOUT, _repeat_signal, [threading.get_ident()])
        self._timer.start()

    def poll(self) -> None:
        """Raise `KeyboardInterrupt` if one has been delayed."""
        if self._is_pending:
            self._is_pending = False
            raise KeyboardInterrupt

    def close(self) -> None:
        """Restore the default handler."""
        if self._timer is not None:
            self._timer.cancel()
        if self._is_installed:
            _signal.signal(_signal.SIGINT, _signal.default_int_handler)


def _repeat_signal(thread_id: int) -> None:
    # Only a real signal ends a blocking call.
    if hasattr(_signal, "pthread_kill"):
        _signal.pthread_kill(thread_id, _signal.SIGINT)
    else:
        _thread.interrupt_main()
