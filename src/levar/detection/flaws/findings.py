"""What was found wrong with a scene and what was done about it: as data, and as sentences."""

from collections.abc import Iterator
from dataclasses import dataclass, field

# Why pixels go unscored. The skin has no sentence: most of a portrait is not skin.
_REASONS = {
    "not valid": "they are marked as not valid.",
    "outside": "they lie outside the region.",
    "no data": "they have no data in half or more of the bands.",
    "fill": "a constant {fill:g} was taken for no-data. Turn off the fill guard to score it.",
    "rim": "they are a rim in which no-data was blended with the scene.",
    "lost lines": "they lie in dropped or dead lines.",
    "bright": "they lie outside the bright part.",
    "foreground": "they lie outside the foreground.",
    "not shown earlier": "the earlier image does not show them.",
    "margin": "they lie in the margin of the region.",
}
_MOST_LISTED = 8


@dataclass
class Flaws:
    """The findings for one image or cube. Bands are counted as in the scene.

    Attributes
    ----------
    pixels
        How many the image has.
    unscored
        How many have no score, by reason: "not valid", "outside" (the given region), "no data",
        "fill", "rim", "lost lines", "margin", or the name of the automatic region.
    marker
        An undeclared no-data value that stands in some bands of a pixel.
    fill
        The constant around the scene that was taken for no-data.
    possible_fill
        A constant at the frame that was scored, since it may as well be the background.
    empty_bands
        Those that were left out for having too little data.
    estimated_pixels
        How many pixels lacked some bands, which were estimated.
    dead_elements
        For "columns" and "rows": the (band, line) of each dead or hot detector element.
    stripes
        For "columns" and "rows": the lines that were evened out.
    noisy_bands, rescaled_bands
        Those that were left out of the band average, and scaled down for it.
    """

    pixels: int
    unscored: dict[str, int] = field(default_factory=dict)
    marker: float | None = None
    fill: float | None = None
    possible_fill: float | None = None
    empty_bands: tuple[int, ...] = ()
    estimated_pixels: int = 0
    dead_elements: dict[str, tuple[tuple[int, int], ...]] = field(default_factory=dict)
    stripes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    noisy_bands: tuple[int, ...] = ()
    rescaled_bands: tuple[int, ...] = ()

    def leave_out(self, reason: str, count: int) -> None:
        if count:
            self.unscored[reason] = self.unscored.get(reason, 0) + int(count)

    @property
    def notes(self) -> tuple[str, ...]:
        """One plain sentence for each finding."""
        return (*self._on_pixels(), *self._on_values(), *self._on_bands())

    def _on_pixels(self) -> Iterator[str]:
        if self.marker is not None:
            yield f"The value {self.marker:g} was taken for no-data."
        for reason, count in self.unscored.items():
            if reason in _REASONS:
                share = (
                    f"{count / self.pixels:.1%}" if 1000 * count >= self.pixels else "Under 0.1%"
                )
                why = _REASONS[reason].format(fill=self.fill)
                yield f"{share} of the pixels ({count:,}) were not scored: {why}"
        if self.possible_fill is not None:
            yield (
                f"A constant {self.possible_fill:g} at the frame was scored as background. If it "
                "is fill, declare it as the no-data value, or draw a region."
            )

    def _on_values(self) -> Iterator[str]:
        for axis, lines in self.stripes.items():
            yield f"Stripes in {len(lines):,} of the {axis} were evened out."
        for axis, elements in self.dead_elements.items():
            count = len({line for _, line in elements})
            yield (
                f"{len(elements):,} dead or hot detector element(s), in {count:,} of the {axis}, "
                "were estimated from the other bands."
            )
        if self.estimated_pixels:
            yield f"{self.estimated_pixels:,} pixel(s) lack some bands, which were estimated."

    def _on_bands(self) -> Iterator[str]:
        if count := len(self.noisy_bands):
            yield f"{count:,} band(s) of loud noise were left out of the average."
        if count := len(self.rescaled_bands):
            yield f"{count:,} band(s) in other units were scaled down for the average."
        if count := len(self.empty_bands):
            listed = ", ".join(map(str, self.empty_bands[:_MOST_LISTED]))
            more = ", ..." if count > _MOST_LISTED else ""
            yield f"{count:,} band(s) with too little data were left out: {listed}{more}."
