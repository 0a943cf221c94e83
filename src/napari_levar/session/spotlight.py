"""One image's results on the canvas at a time: most images start at the same corner."""

from typing import Any

from napari.layers import Layer

from napari_levar.layers.canvas import Canvas
from napari_levar.layers.overlays import Overlays
from napari_levar.layers.scenes import ORIGIN, PAIR, ROLE, is_source
from napari_levar.qt.window import fit_view
from napari_levar.session.workspace import Workspace


def bring_forward(viewer: Any, chosen: Layer | None, *, fit: bool = False) -> None:
    """Show this image and its results, and hide what this plugin added for those that it overlaps.

    Layers that the user added in another way are left alone. The view is fitted if any changes.
    """
    if chosen is None:
        return
    workspace = Workspace.of(viewer)
    workspace.turn_to(chosen)
    canvas, own = Canvas.of(viewer), layers_of(viewer, chosen)
    canvas.show_bare(False)
    images = {*filter(is_source, viewer.layers), *map(workspace.image_of, workspace.tunings)}
    others = [image for image in images if image is not None and _overlap(image, chosen)]
    hide = [layer for other in others for layer in layers_of(viewer, other)]
    ours = [one for one in hide if ORIGIN in one.metadata or not is_source(one)]
    hide = [one for one in ours if one not in own]
    if canvas.swap(hide=hide, show=own) or fit:
        canvas.go_to_a_band(chosen)
        seen = Overlays.of(chosen).layer(viewer, "view") or chosen
        fit_view(viewer, [seen, *(one for one in own if one.metadata.get(ROLE) == "roc")])


def _overlap(first: Layer, second: Layer) -> bool:
    one, other = (layer.extent.world[:, -2:] for layer in (first, second))
    return bool((one[0] <= other[1]).all() and (other[0] <= one[1]).all())


def layers_of(viewer: Any, image: Layer) -> list[Layer]:
    """The image, the truth that came with it, and its results."""
    layers = [image, *Overlays.of(image).layers()]
    for tuning in Workspace.of(viewer).tunings_of(image):
        layers += [*tuning.layers.values(), *tuning.copies]
    pair = image.metadata.get(PAIR)
    return [
        layer
        for layer in viewer.layers
        if layer in layers or (pair and ROLE in layer.metadata and layer.metadata.get(PAIR) == pair)
    ]
