"""Imports run one way, and the light entry points stay light."""

import ast
import graphlib
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

import levar

SOURCE = Path(levar.__file__).parents[1]

# A module may import from its own folder, and from the floors before its own.
FLOORS = {
    "levar": [
        {"base"},
        {"blocks", "recipe", "band_axis", "georeference"},
        {"engine"},
        {"coverage", "labelled"},
        {"scene"},
        {"bands", "photograph", "samples"},
        {"colour", "alignment"},
        {"detection", "models"},
        {"evaluation"},
        {"objects"},
        {"io"},
        {"workflow"},
        {"rehearsal"},
        {"cli"},
        {"__main__"},
    ],
    "napari_levar": [{"qt"}, {"layers"}, {"session"}, {"docks"}, {"reader", "launch"}],
}
GUI = {"napari", "napari_levar", "qtpy", "PyQt6", "PySide6", "magicgui", "superqt", "pyqtgraph"}
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for package in FLOORS
    for path in (SOURCE / package).rglob("*.py")
}
HOMES = {
    f"levar.{alias.name}": f"levar.{node.module or alias.name}"
    for node in ast.parse((SOURCE / "levar" / "__init__.pyi").read_text()).body
    if isinstance(node, ast.ImportFrom)
    for alias in node.names
}


def imports_of(path):
    """Every import, those within functions and under TYPE_CHECKING too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: use absolute imports"
            for alias in node.names:
                name = f"{node.module}.{alias.name}"
                yield HOMES.get(name) or (name if name in MODULES else node.module)


IMPORTS = {module: set(imports_of(path)) for module, path in MODULES.items()}


@pytest.mark.parametrize("package", FLOORS)
def test_imports_run_one_way(package):
    depth = {name: depth for depth, names in enumerate(FLOORS[package]) for name in names}
    backwards = [
        f"{module} imports {name}"
        for module, names in IMPORTS.items()
        for name in names
        if module.startswith(f"{package}.") and name.startswith(f"{package}.")
        if (own := module.split(".")[1]) != (other := name.split(".")[1])
        if depth[other] >= depth[own]
    ]
    assert not backwards


def test_no_import_runs_in_a_circle():
    graphlib.TopologicalSorter(IMPORTS).prepare()


def test_a_folder_can_be_taken_in():
    paths = [path for path in MODULES.values() if path.stem != "__init__"]
    assert [folder for folder, n in Counter(path.parent for path in paths).items() if n > 16] == []


def test_the_core_has_no_gui():
    used = [
        (module, name)
        for module, names in IMPORTS.items()
        for name in names
        if module.split(".")[0] == "levar" and name.split(".")[0] in GUI
    ]
    assert used == [("levar.cli.gui_command", "napari_levar.launch")]


def test_the_plugin_and_the_command_have_no_numerics():
    paths = [*(SOURCE / "napari_levar").rglob("*.py"), *(SOURCE / "levar" / "cli").rglob("*.py")]
    used = {name.split(".")[0] for path in paths for name in imports_of(path)}
    assert not used & {"numba", "scipy", "skimage"}


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import levar", {"numpy", "numba"}),
        ("import levar.cli", {"numba", "scipy", "rasterio"}),
        (
            "import levar, numpy; levar.segment(levar.detect(numpy.random.rand(40, 40)))",
            {"dask", "pandas", "matplotlib", "skimage", "scipy.stats", "scipy.ndimage", *GUI},
        ),
    ],
)
def test_nothing_heavy_is_imported_early(code, unwanted):
    script = f"{code}; import sys; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not unwanted & set(loaded.stdout.split())


def test_every_public_name_is_there_and_documented():
    manual = (SOURCE.parent / "docs" / "api.md").read_text(encoding="utf-8")
    for name in levar.__all__:
        assert getattr(levar, name) is not None
        assert f"`{name}" in manual
