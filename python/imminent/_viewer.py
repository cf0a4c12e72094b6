"""The interactive viewer."""

from __future__ import annotations

import atexit
import contextlib
import sys
import threading
import webbrowser
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, Self, SupportsFloat

from imminent import _native
from imminent._factory import Source

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

_CLOSE_TIMEOUT = 2.0
"""The seconds that `close` waits for a model that does not return."""


class Viewer:
    """A viewer that is served in the background, at `url`. A notebook displays it inline."""

    def __init__(self, server: _native.ViewerServer, serve: Callable[[Callable[[], None]], None]) -> None:
        self.url = server.url
        self._server = server
        startup: Future[None] = Future()

        def run_server() -> None:
            try:
                serve(lambda: startup.set_result(None))
            except BaseException as error:
                startup.set_exception(error)

        self._thread = threading.Thread(target=run_server, name="imminent viewer", daemon=True)
        self._thread.start()
        try:
            startup.result()
        except BaseException:
            server.close()
            raise
        atexit.register(self.close)

    def close(self) -> None:
        """Stop the server."""
        atexit.unregister(self.close)
        self._server.close()
        self._thread.join(_CLOSE_TIMEOUT)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 640px; border: 0"
        frame = f'<iframe src="{self.url}" title="Imminent" style="{style}"></iframe>'
        return f'{frame}<a href="{self.url}" target="_blank">Open in a new tab</a>'

    def __repr__(self) -> str:
        return f"<Viewer at {self.url}>"


def _is_in_notebook() -> bool:
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)
    return hasattr(get_shell(), "kernel")


def view(
    model: object,
    *,
    until: SupportsFloat | None = None,
    parameters: Mapping[str, Any] | None = None,
    seed: int = 1,
    port: int = 0,
    block: bool | None = None,
) -> Viewer:
    """Open a model in the viewer, on `port` of 127.0.0.1 or on any free port.

    `model` is a model file, a function that builds a model, or a model object, which is copied for each run.
    With `block`, it opens a browser and returns after Ctrl-C. That is the default outside a notebook.
    """
    source = Source(model, seed=seed)
    arguments = source.create_recipe(until=until), source.name, source.register_parameters(parameters), seed
    is_blocking = not _is_in_notebook() if block is None else block
    server = _native.ViewerServer(port, not is_blocking)
    viewer = Viewer(server, lambda on_ready: server.serve(*arguments, on_ready))
    if is_blocking:
        with viewer, contextlib.suppress(KeyboardInterrupt):
            print(f"The viewer is at {viewer.url} until you press Ctrl-C.", flush=True)
            webbrowser.open(viewer.url)
            while viewer._thread.is_alive():
                viewer._thread.join(0.2)
    return viewer
