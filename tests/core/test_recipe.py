import subprocess
import sys
import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import levar
from levar import Recipe
from levar.recipe.settings import SETTINGS

counts = st.integers(1, 10**6)
positive = st.floats(1e-300, 1e300)
offsets = st.tuples(st.integers(-9, 9), st.integers(-9, 9))
choices = st.one_of(
    st.just({}),
    st.fixed_dictionaries({"bands": st.lists(st.integers(0, 999), min_size=1)}),
    st.fixed_dictionaries({"wavelengths": positive | st.tuples(positive, positive).map(sorted)}),
)
thresholds = st.one_of(
    st.just({}),
    st.fixed_dictionaries({"threshold": st.floats(-1e300, 1e300) | st.just("otsu")}),
    st.fixed_dictionaries({"percentile": st.floats(0, 100)}),
    st.fixed_dictionaries({"false_alarm_rate": st.floats(0, 1)}),
)
others = st.fixed_dictionaries(
    {},
    optional={
        "variable": st.text(),
        "truth_variable": st.text(),
        "channel_axis": st.integers(-3, 2),
        "wavelength_range": st.tuples(positive, positive),
        "stack": st.booleans(),
        "region": st.just("bright"),
        "flatten": positive,
        "order": counts | st.lists(counts, min_size=1, max_size=3),
        "support": st.just("causal") | st.lists(offsets, min_size=1),
        "sample_size": counts,
        "seed": st.integers(0, 2**63 - 1),
        "hot_pixel_guard": st.booleans(),
        "window": st.just((3, 7)),
        "denoise": st.just("nl-means"),
        "max_area": counts,
    },
)


@given(choices, thresholds, others)
def test_a_recipe_survives_saving(tmp_path_factory, choice, threshold, other):
    recipe = Recipe(**choice, **threshold, **other)
    path = tmp_path_factory.mktemp("recipe") / "recipe.toml"
    recipe.save(path)
    assert Recipe.load(path) == recipe
    assert Recipe(**recipe.changes()) == recipe


def test_defaults_are_saved_too(tmp_path):
    Recipe().save(tmp_path / "r.toml")
    stored = tomllib.loads((tmp_path / "r.toml").read_text())
    assert set(stored) == {"version"} | {k for k, v in vars(Recipe()).items() if v is not None}


def test_numpy_values_lists_and_ranges_become_plain():
    recipe = Recipe(
        bands=np.arange(3),
        order=[np.int8(2)],
        flatten=np.float32(8),
        stack=np.True_,
        seed=np.int64(1),
    )
    plain = Recipe(bands=range(3), order=2, flatten=8, stack=True, seed=1)
    assert repr(recipe) == repr(plain)
    assert hash(recipe) == hash(plain)
    assert Recipe(bands=np.int16(4)).bands == (4,)


def test_one_way_of_choosing_clears_the_others():
    recipe = Recipe(percentile=99, wavelengths=900)
    assert recipe.replace(threshold=5, bands=2) == Recipe(threshold=5, bands=2)
    assert recipe.replace(threshold=None, bands=None) == recipe


@pytest.mark.parametrize(
    ("settings", "shown"),
    [
        ({"oder": 2}, "'oder'. Did you mean 'order'"),
        ({"order": 0}, "at least 1, not 0"),
        ({"order": 1.5}, "1.5"),
        ({"order": (1, 1, 1, 1)}, "1, 2 or 3"),
        ({"order": (0, 0)}, r"\(0, 0\)"),
        ({"bands": []}, r"\[\]"),
        ({"bands": range(10**15)}, "16,384"),
        ({"bands": np.array([True, False])}, "True"),
        ({"bands": "1-3"}, "1-3"),
        ({"wavelengths": (950, 880)}, "low, high"),
        ({"threshold": float("nan")}, "nan"),
        ({"threshold": 10**400}, "finite"),
        ({"threshold": "4"}, "a number or 'otsu'"),
        ({"threshold": 4, "percentile": 99}, "only one"),
        ({"percentile": 101}, "0 to 100, not 101"),
        ({"fill_holes": "no"}, "true or false"),
        ({"flatten": True}, "True"),
        ({"method": None}, "None"),
        ({"window": (4, 9)}, "odd"),
        ({"support": [(0, 1), (0, 1, 1)]}, "one length"),
        ({"min_area": 5, "max_area": 4}, "not 4"),
    ],
)
def test_a_bad_setting_is_shown(settings, shown):
    with pytest.raises((ValueError, TypeError), match=shown):
        Recipe().replace(**settings)


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        (b"version = 1\ntreshold = 4", "'treshold'"),
        (b"version = 1\nself = 4", "'self'"),
        (b"version = 1\n[objects]\nthreshold = 4", "'objects'"),
        (b"version = 4\nnew = 1", "version 4"),
        (b"version = true", "version True"),
        (b"", "no version"),
        (b"version = 1\nthreshold = 4,5", "line 2"),
        (b"version = 1\norder = 1\norder = 2\n", "line 3"),
        (b'version = 1\nmin_area = "3"', "min_area"),
        ("version = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, shown):
    (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(ValueError, match=f"mine.toml.*{shown}"):
        Recipe.load(tmp_path / "mine.toml")


def test_a_file_as_notepad_saves_it(tmp_path):
    recipe, path = Recipe(variable="größe", order=(1, 2)), tmp_path / "r.toml"
    recipe.save(path)
    path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert Recipe.load(path) == recipe


def test_saving_overwrites_only_when_asked(tmp_path):
    path = tmp_path / "r.toml"
    Recipe(order=2).save(path)
    with pytest.raises(FileExistsError):
        Recipe().save(path)
    assert Recipe.load(path).order == 2
    Recipe().save(path, overwrite=True)
    assert Recipe.load(path) == Recipe()


def test_a_recipe_imports_nothing_heavy():
    code = "import sys, levar; levar.Recipe(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "scipy", "dask", "rasterio"} & set(loaded)


@pytest.mark.parametrize(
    ("name", "texts", "value"),
    [
        ("bands", ["2-4,7", "4-2 7", "2 to 4; 7", "2, 3, 4, 7,"], (2, 3, 4, 7)),
        ("wavelengths", ["900", " 900 nm", "900.0nm"], 900),
        ("wavelengths", ["880-950", "880,950", "880 nm to 950 nm", "880\u2013950nm"], (880, 950)),
        ("wavelengths", ["450-600, 880-950", "450-600nm 880-950nm"], ((450, 600), (880, 950))),
        ("widths", ["0.5-6", ".5 to 6 mm"], (0.5, 6)),
        ("order", ["1,2", "1 2", "1, 2"], (1, 2)),
        ("support", ["0,-1;-1,0"], ((0, -1), (-1, 0))),
        ("flatten", ["none", "None"], None),
    ],
)
def test_text_forms(name, texts, value):
    setting = SETTINGS[name]
    for text in [*texts, setting.show(value) or "none"]:
        assert getattr(Recipe(**{name: setting.parse(text)}), name) == value


@pytest.mark.parametrize(
    ("name", "text"),
    [("bands", "-3"), ("bands", "1-"), ("bands", "0-99999999"), ("wavelengths", "1-2-3")],
)
def test_a_bad_text_is_shown(name, text):
    with pytest.raises(ValueError, match=f"takes .*{text}"):
        SETTINGS[name].parse(text)


def test_format_1_keeps_its_meaning(tmp_path):
    def loaded(text):
        (tmp_path / "r.toml").write_text(f"version = 1\n{text}")
        return Recipe.load(tmp_path / "r.toml")

    assert loaded("") == levar.PRESETS["Paper, airborne"]
    assert loaded("order = 2") == Recipe(detector="ar", order=2, centre=False, repair=False)
    assert loaded('detector = "spectral"\norder = 3').order == 1


def test_a_setting_that_cannot_apply_is_named():
    image = np.random.default_rng(0).normal(size=(30, 30))
    with pytest.raises(ValueError, match="'nope'"):
        Recipe(detector="nope")
    with pytest.raises(ValueError, match="order=3 does not apply to the detector 'rx'"):
        levar.detect(image, detector="rx", order=3)
    with pytest.raises(ValueError, match="variable applies to a file"):
        levar.detect(image, variable="cube")
    assert "order=3" in levar.detect(image, recipe=Recipe(detector="rx", order=3)).notes[-1]
    assert "sample_size=50" in levar.detect(image, sample_size=50).notes[-1]
