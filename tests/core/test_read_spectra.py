"""Files of spectra, as spectrometers, spreadsheets and ENVI write them."""

import numpy as np
import pytest
from spectral.io.envi import SpectralLibrary

import levar

NM = [450, 550, 650, 1050]
GRASS = [0.04, 0.12, 0.05, 0.5]
SOIL = [0.1, 0.15, 0.22, 0.3]


def table(head, line, rows=None):
    rows = zip(NM, GRASS, SOIL, strict=True) if rows is None else rows
    return head + "".join(line.format(*row, um=row[0] / 1000) + "\n" for row in rows)


TEXTS = {
    "csv": table("wavelength_nm,grass,soil\n", "{},{},{}"),
    "excel": table("\ufeffTrial 3;;\r\n;;\r\nnm;grass;soil\r\n", "{};{};{}\r").replace(".", ","),
    "micrometres": table("Wavelength (µm)\tgrass\tsoil\n", "{um}\t{1}\t{2}"),
    "falling": table("nm,grass,soil\n", "{},{},{}", [*zip(NM, GRASS, SOIL, strict=True)][::-1]),
    "wavelengths last": table("grass,soil,Wavelength\n", "{1},{2},{0}"),
    "numbered": table(
        "band,nm,grass,soil\n", "{},{},{},{}", zip(range(4), NM, GRASS, SOIL, strict=True)
    ),
    "blanks": table("Instrument: PSR 3500\nData:\nWvl   grass   soil\n", "  {:7.1f}  {}   {}"),
    "envi": table(
        "ENVI ASCII Plot File\nColumn 1: Wavelength\nColumn 2: grass~~1\nColumn 3: soil~~2\n",
        "  {um}  {1}  {2}",
    ),
    "rows": "name,450 nm,550 nm,650 nm,1050 nm\ngrass,.04,.12,.05,.5\nsoil,.1,.15,.22,.3\n",
}


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_text_files(text, tmp_path):
    (tmp_path / "field.txt").write_bytes(text.encode())
    spectra = levar.read_spectra(tmp_path / "field.txt")
    assert list(spectra) == ["grass", "soil"]
    np.testing.assert_allclose(list(spectra.values()), [(NM, GRASS), (NM, SOIL)])


def test_pairs_of_columns_without_names(tmp_path):
    (tmp_path / "asd.txt").write_text(table("", "{0}.000, {1}\t{0}.000, {2}"))
    spectra = levar.read_spectra(tmp_path / "asd.txt")
    assert list(spectra) == ["asd 1", "asd 2"]
    np.testing.assert_allclose(spectra["asd 2"], (NM, SOIL))


def test_an_envi_library(tmp_path):
    values = np.array([GRASS, SOIL, [0.2, -1.23e34, 0.3, 0.4]], np.float32)
    names = ["Grass, dry", "Soil A1", "Soil B2"]
    header = {"wavelength": np.divide(NM, 1000).tolist(), "wavelength units": "Micrometers"}
    SpectralLibrary(values, header | {"spectra names": names}).save(str(tmp_path / "lib"))
    for name in ("lib.sli", "lib.hdr"):
        spectra = levar.read_spectra(tmp_path / name)
        np.testing.assert_allclose(spectra["Soil A1"], (NM, SOIL), 1e-6)
        assert spectra["Soil B2"][0].tolist() == [450, 650, 1050]
    assert spectra["grass"] is next(iter(spectra.values()))
    assert list(spectra.named("soil")) == names[1:]
    with pytest.raises(KeyError, match="2 spectra are named 'Soil'"):
        spectra["Soil"]
    (tmp_path / "lib.sli").write_bytes(b"short")
    with pytest.raises(ValueError, match="too short"):
        levar.read_spectra(tmp_path / "lib.sli")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("reflectance\n0.3\n0.1\n0.2\n0.15\n", "has no wavelengths"),
        ("wavelength\n400\n500\n600\n", "no values"),
        ("x,y\n4000,1\n5000,2\n6000,1\n", "no unit"),
        ("nm,y\n400,1\n500,high\n600,1\n700,2\n", "line 3"),
        ("nm,y\n400,1\n".encode("utf-16").decode("latin-1"), "not UTF-8"),
    ],
)
def test_what_is_no_spectrum_is_refused(text, message, tmp_path):
    (tmp_path / "bad.csv").write_text(text, "latin-1")
    with pytest.raises(ValueError, match=message):
        levar.read_spectra(tmp_path / "bad.csv")
