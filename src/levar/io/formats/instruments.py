"""The layouts of instruments' products, put into the words that any labelled array uses."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from levar.io.formats.on_disk import gathered, mapped
from levar.io.read.registry import Siblings
from levar.labelled.conventions import stated_packing
from levar.labelled.units import in_nanometres
from levar.labelled.variable import Variable, numbers_of, role_of
from levar.scene import Scene


def main_cube(variables: list[Variable], path: Path) -> Variable | None:
    """The image of a file with a known layout, whose cubes are given their axes and facts."""
    for pattern, axes, complete in _LAYOUTS:
        cubes = [each for each in variables if re.fullmatch(pattern, each.name)]
        cubes = [each for each in cubes if each.array.ndim == len(axes.split())]
        if cubes and (main := complete(cubes, variables, path)):
            for cube in (cube for cube in (main, *cubes) if cube.array.ndim == 3):
                if not any(map(role_of, cube.axis_names)):
                    cube.axis_names = tuple(axes.split())
            return main
    return None


def _emit(cubes: list[Variable], variables: list[Variable], path: Path) -> Variable | None:
    """The cube is the swath as flown. The file's transform is that of its lookup table."""
    if not any(re.match("location/|sensor_band_parameters/", each.name) for each in variables):
        return None
    for each in variables:
        if "glt" not in each.name:
            each.attributes.pop("geotransform", None)
    return cubes[0]


def _neon(cubes: list[Variable], variables: list[Variable], path: Path) -> Variable:
    cube = cubes[0]
    cube.attributes.setdefault("wavelength_units", "nm")
    if white := cube.attributes.pop("Scale_Factor", None):  # which NEON divides by
        cube.attributes["scale_factor"] = 1 / white
    if map_info := cube.attribute("map_info"):
        from levar.io.formats import envi

        sizes = "samples = 1\nlines = 1\nbands = 1\ndata type = 1"
        place = envi.parse(f"ENVI\n{sizes}\nmap info = {{{map_info}}}\n", path, []).georeference
        if place:
            cube.attributes |= {"transform": place.transform, "esri_pe_string": place.crs}
    windows = [cube.attribute(f"band_window_{number}_nanometers") for number in (1, 2)]
    for each in variables:
        if each.name.endswith("Spectral_Data/Wavelength"):
            nm = np.ravel(each.array)
            good = np.ones(len(nm), bool)
            for ends in (ends for ends in windows if ends is not None):
                good &= (nm < min(ends)) | (nm > max(ends))
            cube.attributes["good_wavelengths"] = good
    return cube


def _prisma(cubes: list[Variable], variables: list[Variable], path: Path) -> Variable:
    """Each detector's cube runs from long to short, with 0 for a band that is switched off."""
    swath = min(cubes, key=lambda cube: "_HCO/" not in cube.name).name.rpartition("/")[0]
    both = replace(cubes[0], name=f"{swath}/VNIR+SWIR")
    scales = {cube.name: _prisma_scale(cube) for cube in cubes}
    stored = {cube.name: cube.array.transpose((1, 0, 2)) for cube in cubes}
    if is_scaled := None not in scales.values():  # or else the spectra would jump between the two
        stored = {
            name: mapped(path, array, partial(_scaled, scales[name]))
            for name, array in stored.items()
        }
    centres = {
        cube.name: np.ravel(
            cube.attribute("list_cw_vnir" if "VNIR" in cube.name else "list_cw_swir")
        )
        for cube in cubes
    }
    for cube in (both, *cubes):
        names = [name for name in stored if name.startswith(swath)] if cube is both else [cube.name]
        bands = sorted(
            (nm, part, band)
            for part, name in enumerate(names)
            for band, nm in enumerate(centres[name])
            if nm
        )
        if not bands:
            return cubes[0]
        picked = gathered(path, [stored[name] for name in names], [band[1:] for band in bands])
        cube.array = picked.transpose((1, 0, 2))
        cube.attributes = cube.attributes | _prisma_grid(cube)
        cube.attributes |= {"wavelength": np.array([band[0] for band in bands])}
        cube.attributes["scaled"] = not is_scaled  # a scale that is still to be applied
        cube.attributes["wavelength_units"] = "nm"
    if "transform" in both.attributes:  # its longitudes and latitudes would make it a swath
        variables[:] = [each for each in variables if "Geolocation" not in each.name]
    return both


def _prisma_scale(cube: Variable) -> tuple[float, float] | None:
    """The gain and offset that give a detector's radiance (level 1) or reflectance (level 2)."""
    detector = "vnir" if "VNIR" in cube.name else "swir"
    low = cube.attribute(f"l2scale{detector}min")
    high = cube.attribute(f"l2scale{detector}max")
    if low is not None and high is not None:
        return (float(high) - float(low)) / np.iinfo(np.uint16).max, float(low)
    if factor := cube.attribute(f"scalefactor_{detector}"):
        return 1 / float(factor), -float(cube.attribute(f"offset_{detector}") or 0)
    return None


def _scaled(scale: Any, values: np.ndarray) -> np.ndarray:
    gain, offset = scale
    return values.astype(np.float32) * gain + offset


def _prisma_grid(cube: Variable) -> dict[str, Any]:
    """Level 2D states the centres of its corner pixels."""
    names = [f"product_{at}corner_{way}ing" for at in ("ul", "lr") for way in ("east", "north")]
    corners = [cube.attribute(name) for name in names]
    if "L2D" not in cube.name or None in corners or 1 in cube.array.shape[::2]:
        return {}
    left, top, right, bottom = map(float, corners)
    rows, _, columns = cube.array.shape
    width = (right - left) / (columns - 1)
    height = (top - bottom) / (rows - 1)
    if not np.isclose(width, height, rtol=1e-3):
        return {}
    side = round(width, 2)  # the corners are single precision
    return {"transform": (side, 0, left - side / 2, 0, -side, top + side / 2)}


def _tanager(cubes: list[Variable], variables: list[Variable], path: Path) -> Variable:
    """A swath has longitudes and latitudes, and a grid its corners in HDF-EOS's own text."""
    pattern = r"(?:UpperLeftPoint|LowerRight)Mtrs=\(([^,]+),([^)]+)\)"
    for cube in cubes:
        cube.attributes.setdefault("wavelength_units", "nm")
        corners = re.findall(pattern, str(cube.attribute("structmetadata.0")))
        if len(corners) == 2 and "GRIDS" in cube.name:
            (left, top), (right, bottom) = np.array(corners, float)
            height, width = cube.array.shape[1:]
            across = (right - left) / width
            down = (bottom - top) / height
            cube.attributes["transform"] = (across, 0, left, 0, down, top)
    return min(cubes, key=lambda cube: "reflectance" not in cube.name)


def _band_variables(
    cubes: list[Variable], variables: list[Variable], path: Path
) -> Variable | None:
    """GDAL's NetCDF has a variable for each band, which it stores and reads back upside down."""
    by_gdal = cubes[0].attribute("gdal") is not None
    if not cubes[0].axis_names or (len(cubes) < 2 and not by_gdal):
        return None
    cubes = sorted(cubes, key=lambda cube: int(re.findall(r"\d+", cube.name)[0]))
    first = cubes[0]
    cubes = [cube for cube in cubes if cube.axis_names == first.axis_names]
    attributes = dict(first.attributes)
    for name in ("wavelength", "bbl", "long_name", "scale_factor", "add_offset"):
        if None not in (values := [cube.attribute(name) for cube in cubes]):
            attributes[name] = values
    rows = next((each for each in variables if each.name == first.axis_names[0]), None)
    upside_down = by_gdal and (rows is None or rows.array[0] < rows.array[-1])
    if upside_down and rows:
        rows.array = np.asarray(rows.array)[::-1]
    picks = [(at, 0) for at in range(len(cubes))]
    array = gathered(path, [cube.array for cube in cubes], picks, upside_down)
    for cube in cubes:
        cube.array = gathered(path, [cube.array], picks[:1], upside_down).squeeze((0,))
    name = f"{first.name} to {cubes[-1].name}"
    return Variable(name, array, attributes, ("band", *first.axis_names), first.netcdf)


# The names of the cubes, their axes, and what completes them and picks the one to open.
_LAYOUTS: list[tuple[str, str, Callable[..., Variable | None]]] = [
    (r"reflectance|radiance", "y x band", _emit),
    (r"[^/]+/Reflectance/Reflectance_Data", "y x band", _neon),
    (r"HDFEOS/SWATHS/PRS_L\w+/Data Fields/(VNIR|SWIR)_Cube", "y band x", _prisma),
    (r"HDFEOS/\w+/HYP/Data Fields/(surface_reflectance|toa_radiance)", "band y x", _tanager),
    (r"(?i)band_?\d+", "y x", _band_variables),
]


def enmap_metadata(path: Path, siblings: Siblings | None = None) -> list[Path]:
    """The XML file that is delivered beside an EnMAP image, if there is one."""
    if not (product := re.match(r"(?i)(.+-)SPECTRAL_IMAGE", path.name)):
        return []
    name = f"{product[1]}METADATA"
    return (siblings or Siblings(path.parent, name)).named(name, (".xml",))[:1]


def _enmap_list(root: Any, path: Path, count: int, tag: str) -> list[str]:
    """A fact of each band. Level 1B has a file for each detector, and one list for both."""
    texts = [each.text for each in root.iterfind(f".//{{*}}bandCharacterisation/*/{{*}}{tag}")]
    if detector := re.search("(?i)_(VNIR|SWIR)", path.name):
        return texts[:count] if detector[1].upper() == "VNIR" else texts[-count:]
    return texts


def add_enmap_facts(scene: Scene, path: Path) -> None:
    """The wavelengths and the background value, where the image lacks them."""
    if not (metadata := next(iter(enmap_metadata(path)), None)):
        return
    from xml.etree import ElementTree

    notes: list[str] = []
    try:
        root = ElementTree.parse(metadata).getroot()
        of_bands = partial(_enmap_list, root, path, scene.band_count)
        centres = of_bands("wavelengthCenterOfBand")
        if scene.wavelengths is None:
            scene.wavelengths = in_nanometres(centres, "nm", scene.band_count, notes)
        if scene.nodata is None and (background := root.findtext(".//{*}backgroundValue")):
            scene.nodata = float(background)
        scales, offsets = (numbers_of(of_bands(tag)) for tag in ("GainOfBand", "OffsetOfBand"))
        if scales:
            scene.packing = stated_packing(scales, offsets or [0], scene.band_count, notes)
    except (ElementTree.ParseError, ValueError) as error:
        notes.append(f"{metadata.name} cannot be read, and is not used ({error}).")
    scene.notes = tuple(dict.fromkeys((*scene.notes, *notes)))
