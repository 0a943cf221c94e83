"""The tidy table: an image's objects counted by region and kind."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from levar.workflow.record import Record
from levar.workflow.studies import follow_up
from levar.workflow.summary import Row, with_units

UNSORTED = "unsorted"  # the kind of an object that has none
_AREAS = ("area_pixels", "area_mm2", "map_area_m2")
_OF_THE_IMAGE = ("quality", "reviewed", "status", "name")


@dataclass(frozen=True)
class Objects:
    """The columns of one image's objects, and the pixels that were scored in each region."""

    columns: dict[str, list]
    pixels: dict[str, int]

    @classmethod
    def of(cls, record: Record, before: Record | None, after: Record | None) -> "Objects":
        """With each one's `region`; and `new` and `gone_by_next`, where those are known."""
        regions, pixels = follow_up.in_regions(record)
        columns = with_units(record.objects or {}) | {"region": regions}
        for heading, other in {"new": before, "gone_by_next": after}.items():
            if other and (flags := follow_up.absent(record, other)) is not None:
                columns[heading] = flags
        return cls(columns, pixels)

    def rows(self) -> Iterator[Row]:
        for cells in zip(*self.columns.values(), strict=True):
            yield dict(zip(self.columns, cells, strict=True))

    def totals(self, heading: str | None = None) -> Counter[tuple[str, str]]:
        """By (region, kind): the sum of a column over the objects that count, or their number."""
        totals: Counter[tuple[str, str]] = Counter()
        values = self.columns[heading] if heading else [1] * len(self.columns["region"])
        columns = (self.columns[name] for name in ("region", "kind", "decision"))
        for region, kind, decision, value in zip(*columns, values, strict=True):
            if decision != "rejected":
                totals[region, kind or UNSORTED] += value or 0
        return totals


def count_rows(
    image: Row, objects: Objects, earlier: Objects | None, kinds: list[str]
) -> Iterator[Row]:
    """A row for each region and kind of the image with this summary row, also where it has none."""
    counts = objects.totals()
    areas = {heading: objects.totals(heading) for heading in _AREAS if heading in objects.columns}
    new = objects.totals("new") if "new" in objects.columns else None
    gone = None
    if earlier and earlier.pixels.keys() == objects.pixels.keys():
        gone = earlier.totals("gone_by_next") if "gone_by_next" in earlier.columns else None
    for region, pixels in objects.pixels.items():
        cm2 = pixels * image["pixel_size_mm"] ** 2 / 100 if image["pixel_size_mm"] else None
        for kind in kinds:
            key = region, kind
            yield {
                "subject": image["subject"] or image["name"],
                "visit": image["visit"],
                "view": image["view"],
                "region": region,
                "kind": kind,
                "count": counts[key],
                **{heading: totals[key] for heading, totals in areas.items()},
                "region_pixels": pixels,
                "region_cm2": cm2,
                "count_per_cm2": counts[key] / cm2 if cm2 else None,
                "new": None if new is None else new[key],
                "gone": None if gone is None else gone[key],
                **{heading: image[heading] for heading in _OF_THE_IMAGE},
            }
