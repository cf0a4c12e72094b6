"""Diagrams and charts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from imminent import _native

if TYPE_CHECKING:
    from os import PathLike


class Svg:
    """An image, which a notebook displays. `text` is the SVG document."""

    def __init__(self, text: str) -> None:
        self.text = text

    def save(self, path: str | PathLike[str]) -> None:
        """Write the image to a file."""
        with open(path, "w", encoding="utf-8") as file:
            file.write(self.text)

    def _repr_svg_(self) -> str:
        return self.text

    def __repr__(self) -> str:
        return f"<Svg of {len(self.text):,} characters>"


def diagram(model: object, *, boxes: int = _native.DEFAULT_BOX_COUNT) -> Svg:
    """Return the block diagram of a model. Coupled models are expanded, outermost first, up to `boxes`."""
    return Svg(_native.draw_diagram(model, boxes))
