"""Small controls that the docks share. All are magicgui widgets; `.native` is the Qt widget."""

import html
from collections.abc import Callable, Sequence
from typing import Any

from magicgui.widgets import (
    ComboBox,
    Container,
    FloatSpinBox,
    Label,
    LineEdit,
    PushButton,
    SpinBox,
    Widget,
)
from napari.layers import Layer
from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import (
    QComboBox,
    QLabel,
    QMenu,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

SPACING = 3
DIRECT = Qt.FindChildOption.FindDirectChildrenOnly
ERROR_COLOUR = "#e5533d"  # legible on the dark theme and on the light one


def tip(text: str) -> str:
    """`text` as a tooltip that wraps, and in which markup stays text."""
    return f"<qt>{html.escape(text)}</qt>"


def button(text: str, hint: str, action: Callable[[], object]) -> PushButton:
    control = PushButton(text=text, tooltip=tip(hint))
    control.clicked.connect(action)
    return control


def menu_button(
    text: str, hint: str, *entries: tuple[str, str, Callable[[], object]]
) -> PushButton:
    """Each entry is its text, its hint and what it does."""
    control = PushButton(text=text, tooltip=tip(hint))
    menu = QMenu(control.native)
    menu.setToolTipsVisible(True)
    for words, explanation, slot in entries:
        action = menu.addAction(words)
        action.setToolTip(explanation)
        action.triggered.connect(slot)
    control.native.setMenu(menu)
    control.native.setStyleSheet("QPushButton { padding: 3px 12px 3px 5px }")
    return control


def text_box(label: str, example: str, hint: str) -> LineEdit:
    box = LineEdit(label=label, tooltip=tip(hint))
    box.native.setPlaceholderText(example)
    return box


def number_box(label: str, hint: str, low: int, high: int) -> SpinBox:
    return SpinBox(value=low, min=low, max=high, label=label, tooltip=tip(hint))


def optional_box(label: str, hint: str, zero: str, high: int, decimals: int = 0) -> FloatSpinBox:
    """A number whose 0 is shown as a word, which magicgui's box for whole numbers cannot do."""
    box = FloatSpinBox(value=0, min=0, max=high, step=1, label=label, tooltip=tip(hint))
    box.native.setDecimals(decimals)
    box.native.setSpecialValueText(zero)
    return box


def order_boxes(label: str, hint: str, value: int = 1) -> Container:
    """The boxes for p and q. `hint` has a {} for the words "rows" and "columns"."""
    boxes = [
        SpinBox(value=value, min=0, max=99, tooltip=tip(hint.format(axis)))
        for axis in ("rows (p)", "columns (q)")
    ]
    return row(*boxes, label=label, tooltip=tip(hint.format("rows and columns")))


def set_shown(control: Widget, shown: bool) -> None:
    """Show or hide a control with its label. One that is in no dock yet must not pop up."""
    if not shown or control.native.parent() is not None:
        control.visible = shown


def set_quietly(control: Any, value: object) -> None:
    """Show a value in a magicgui control without acting on it, if the control offers it."""
    if control.value != value and value in getattr(control, "choices", [value]):
        with control.changed.blocked():
            control.value = value


def vertical(
    parent: QWidget, *parts: Any, growing: Any = None, margin: int = 0, spacing: int = SPACING
) -> QVBoxLayout:
    """Lay out Qt's and magicgui's widgets one below the other. `growing` takes the spare room."""
    layout = QVBoxLayout(parent)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(spacing)
    for part in parts:
        layout.addWidget(getattr(part, "native", part), int(part is growing))
    return layout


def tighten(container: Container) -> Container:
    """Take the margins off a container, so that nested ones line up."""
    container.margins = (0, 0, 0, 0)
    container.native.layout().setSpacing(SPACING)
    return container


def row(*widgets: Widget, **options: Any) -> Container:
    """Widgets side by side, without labels. A note among them is one line, in the spare room."""
    container = tighten(Container(widgets=widgets, layout="horizontal", labels=False, **options))
    for at, widget in enumerate(widgets):
        if isinstance(widget, Note):
            widget.native.setWordWrap(False)  # a second line would move the buttons
            container.native.layout().setStretch(at, 1)
    return container


def column(*widgets: Widget) -> Container:
    """Widgets one below the other, with labels of one width."""
    container = tighten(Container())
    container.extend(widgets)  # magicgui lines up only those that are added later
    found = (widget.native.parent().findChild(QLabel, options=DIRECT) for widget in widgets)
    labels = [label for label in found if label]
    width = round(1.12 * max((label.minimumWidth() for label in labels), default=0))

    def widen() -> None:
        for label in labels:
            label.setMinimumWidth(width)  # napari's font is larger than magicgui reckons

    widen()
    for widget in widgets:
        widget.label_changed.connect(widen)
    return container


class Note(Label):
    """Wrapped plain text: a file or layer name in it is never taken for markup."""

    def __init__(self, value: str = "", hint: str = "") -> None:
        super().__init__(value=value, tooltip=hint and tip(hint))
        self.native.setTextFormat(Qt.TextFormat.PlainText)
        self.native.setWordWrap(True)
        self.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        self.native.setSizePolicy(policy)  # a long path must not widen the dock
        self.is_error = False

    def complain(self, text: str) -> None:
        self.say(text, is_error=True)

    def say(self, text: str, *, is_error: bool = False) -> None:
        if is_error != self.is_error:
            self.native.setStyleSheet(f"QLabel {{ color: {ERROR_COLOUR} }}" if is_error else "")
        self.is_error = is_error
        self.value = text


class Choice(ComboBox):
    """A drop-down list that does not widen the dock to fit its longest entry."""

    value: Any

    def __init__(self, hint: str, **options: Any) -> None:
        super().__init__(tooltip=tip(hint), **options)
        policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        self.native.setSizeAdjustPolicy(policy)
        self.native.setMinimumContentsLength(6)
        self.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.native.currentIndexChanged.connect(self._announce_none)

    def _announce_none(self, index: int) -> None:
        """magicgui is silent when the entry that is chosen has the value None."""
        if index >= 0 and self.value is None:
            self.changed.emit(None)

    def reset_choices(self, *_: object) -> None:
        """Keep the entries: napari asks for a reset whenever a layer comes or goes."""
        if not len(self):
            super().reset_choices()

    def offer(self, entries: Sequence[tuple[str, Any]]) -> None:
        """Replace the (text, value) entries quietly. The chosen value stays, if it is there."""
        before = self.value
        with self.changed.blocked():
            self.native.clear()
            self.choices = list(entries)
            if before in self.choices:
                self.value = before


class LayerChooser(Choice):
    """The viewer's layers for which `accepts(layer)` holds, kept up to date.

    `none` is the text of an entry for no layer, or "" to offer none. It emits `changed` only for a
    choice, not when the chosen layer is deleted.
    """

    def __init__(
        self, viewer: Any, accepts: Callable[[Layer], bool], hint: str, label: str = ""
    ) -> None:
        super().__init__(hint, label=label)
        self._layers = viewer.layers
        self._accepts = accepts
        self.none = "None"
        events = self._layers.events
        for event in (events.inserted, events.removed):
            event.connect(self.refresh)  # napari holds bound methods weakly
        self.refresh()

    def refresh(self, event: object = None) -> None:
        for layer in self._layers:
            layer.events.name.connect(self.refresh)
        layers = [(layer.name, layer) for layer in self._layers if self._accepts(layer)]
        # Entries are told apart by their text.
        layers = [(f"{name} (layer)" if name == self.none else name, one) for name, one in layers]
        self.offer([(self.none, None), *layers] if self.none else layers)

    def show_layer(self, layer: Layer | None) -> None:
        """Show this choice without acting on it. The layer may have been added just now."""
        if layer not in self.choices:
            self.refresh()
        set_quietly(self, layer)


class Section(QCollapsible):
    """Labelled widgets under a heading that folds them away."""

    def __init__(self, title: str, widgets: Sequence[Widget], *, tooltip: str) -> None:
        super().__init__(expandedIcon=" ", collapsedIcon=" ")  # its own are black on black
        self._title = title
        self.toggled.connect(self._name)
        self._name(False)
        self.body = column(*widgets)
        self.addWidget(self.body.native)
        self.toggleButton().setToolTip(tip(tooltip))
        self.toggleButton().setStyleSheet("QPushButton { text-align: left; background: none }")
        self.toggleButton().setIconSize(QSize(0, 0))
        self.setDuration(0)
        for layout in (self.layout(), self.content().layout()):
            layout.setContentsMargins(0, 0, 0, 0)
            layout.setSpacing(0)

    def _name(self, expanded: bool) -> None:
        self.setText(f"{'▾' if expanded else '▸'} {self._title}")
