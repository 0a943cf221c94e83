import csv
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat
from statsmodels.tsa.ar_model import AutoReg
from typer.testing import CliRunner

import levar
from levar.cli import app


@pytest.fixture
def fit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: (
        CliRunner().invoke(app, ["fit", *line.split()], catch_exceptions=False).output
    )


def column(path, name):
    with path.open() as file:
        return np.array([float(row[name]) for row in csv.DictReader(file)])


@pytest.mark.parametrize("large", [False, True])
def test_a_cube_gets_its_order_tables_picture_and_residuals(fit, tmp_path, monkeypatch, large):
    if large:
        monkeypatch.setattr("levar.models.fitting.LAZY_BYTES", 1000)
    image = levar.simulate((120, 100), (2, 1), coefficients=[0.15] * 5, rng=0).data
    savemat("cube.mat", {"data": np.dstack([image, 3 * image, image**2, image**2, image])})
    assert "BIC chooses order (2, 1)" in fit("cube.mat --bands 0-1 --max-order 4,3 --out out")
    out, expected = tmp_path / "out", levar.fit(2 * image, (2, 1))
    coefficients = column(out / "cube_coefficients.csv", "coefficient")
    np.testing.assert_allclose(coefficients, expected.coefficients)
    assert len(column(out / "cube_orders.csv", "bic")) == 20
    residuals = tifffile.imread(out / "cube_residuals.tif")
    np.testing.assert_allclose(residuals, expected.residuals, atol=1e-6)
    assert np.ptp(Image.open(out / "cube_model.png")) > 0

    with pytest.raises(FileExistsError, match=r"cube_model\.txt"):
        fit("cube.mat --order 1 --out out")
    assert "200 sampled" in fit(
        "cube.mat --order 1 --method approx --sample-size 200 -o out --overwrite"
    )
    assert not (out / "cube_orders.csv").exists()


def test_a_region_and_own_offsets_are_used(fit):
    np.save("noise.npy", np.random.default_rng(0).normal(size=(40, 50)))
    Image.fromarray(np.uint8(255 * (np.indices((40, 50))[0] < 11))).save("top.png")
    assert "490 values fitted; 2 coeff" in fit(
        "noise.npy --region-file top.png --support 0,-1;-1,0"
    )
    assert "pure noise" in fit("noise.npy")


def test_a_series_gives_the_same_model_from_npy_and_from_csv(fit, tmp_path):
    series = levar.simulate(4000, coefficients=[0.5, 0, -0.3], rng=0).data + 20
    np.save("a.npy", series)
    rows = "".join(f"{t};{value!r};{t % 7}\r\n" for t, value in enumerate(series.tolist()))
    (tmp_path / "b.csv").write_text("Zeit;Höhe;Tag\r\n" + rows.replace(".", ","), "utf-8-sig")
    expected = AutoReg(series - series.mean(), 3, trend="n").fit().params
    for line, name in (("a.npy", "a"), ("b.csv --column höhe", "b_Höhe")):
        assert "LSAR chooses order 3" in fit(f"{line} --max-order 20 --out .")
        found = column(tmp_path / f"{name}_coefficients.csv", "coefficient")
        np.testing.assert_allclose(found, expected, atol=1e-9)
        assert column(tmp_path / f"{name}_pacf.csv", "exact_pacf")[3] == pytest.approx(
            -0.3, abs=0.05
        )
        assert np.ptp(Image.open(tmp_path / f"{name}_pacf.png")) > 0
    assert "BIC chooses order 3" in fit("a.npy --criterion bic")


@pytest.mark.parametrize(
    ("line", "message"),
    [("a.npy --bands 3", "--bands does not apply"), ("a.npy --order x", "'x'"),
     ("a.npy --method fast", "'fast'"), ("a.npy --order 1,2", "one number"),
     ("a.npy --seed -1", "--seed"), ("b.npy", "no file"),
     ("a.npy --order 2 --criterion aic", "--criterion does not"), ("a.npy --delta 0.1", "--delta")],
)  # fmt: skip
def test_a_mistake_is_named(fit, line, message):
    np.save("a.npy", np.random.default_rng(0).normal(size=100))
    with pytest.raises((ValueError, OSError), match=message):
        fit(line)


def test_an_unclear_table_names_the_flag(tmp_path):
    (tmp_path / "two.csv").write_text("a,b\n1.5,3\n0.5,2\n2.5,9\n")
    command = [sys.executable, "-m", "levar", "fit", tmp_path / "two.csv"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert "--column 2  for 2. b" in done.stderr
