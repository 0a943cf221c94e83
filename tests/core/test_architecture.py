"""Imports run one way, and the light entry points stay light."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import levar

SOURCE = Path(levar.__file__).parents[1]

# A module may import from its own package, and from the layers before its own.
LAYERS = [
    {"arrays", "atomic", "limits", "progress"},
    {"engine"},
    {"coverage"},
    {"scene", "recipe_checks", "recipe_file"},
    {"recipe"},
    {"bands", "presets", "samples"},
    {"prepare"},
    {"detectors"},
    {"detection", "models"},
    {"scores"},
    {"objects"},
    {"io"},
    {"workflow"},
    {"cli"},
    {"__main__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
GUI = {"napari", "napari_levar", "qtpy", "PyQt6", "PySide6", "magicgui", "superqt", "pyqtgraph"}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: use absolute imports"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def core_imports():
    for path in (SOURCE / "levar").rglob("*.py"):
        home = path.relative_to(SOURCE / "levar").parts[0].removesuffix(".py")
        for name in imports_of(path) if home != "__init__" else ():
            yield home, path, levar._HOMES.get(name.removeprefix("levar."), name).split(".")


def test_core_imports_run_one_way():
    backwards = [
        f"{path.relative_to(SOURCE)} imports {'.'.join(name)}"
        for home, path, name in core_imports()
        if name[0] == "levar"
        and name[1:] not in ([], ["__version__"])
        and name[1] != home
        and DEPTH[name[1]] >= DEPTH[home]
    ]
    assert not backwards


def test_the_core_has_no_gui():
    used = [(path.name, *name) for _, path, name in core_imports() if name[0] in GUI]
    assert used == [("gui.py", "napari_levar", "launch", "launch")]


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
