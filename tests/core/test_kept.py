import os

import numpy as np
import pytest
from spotted import spotted, write_mat

import levar
from levar.io.write.maps import write_map
from levar.workflow.kept import Kept

SHAPE = (40, 50)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("LEVAR_HOME", str(tmp_path / "home"))


def test_each_part_comes_back_for_that_image_alone(tmp_path):
    path, review, region = write_mat(tmp_path / "a.mat"), levar.Review(), np.eye(*SHAPE) > 0
    review.decide(levar.analyse(path).found, 1, "rejected")
    Kept.of(path, SHAPE).keep(recipe=levar.Recipe(order=(1, 2)), review=review)
    Kept.of(path, SHAPE).keep(marks=[(1.5, 2)], region=region)
    os.utime(path, (1, 1))
    kept = Kept.of(path, SHAPE)
    work = kept.work
    assert (work.review, kept.recipe.order, work.marks.tolist()) == (review, (1, 2), [[1.5, 2]])
    np.testing.assert_array_equal(work.region, region)
    assert work.describe() == "1 decision(s), 1 mark(s), a region"
    assert not Kept.of(path, SHAPE, "other variable").record
    assert not Kept.of(write_mat(path, seed=1), SHAPE).record
    assert Kept.all() == [kept]


def test_nothing_stays_of_work_that_is_undone(tmp_path):
    kept = Kept.of(write_mat(tmp_path / "a.mat"), SHAPE)
    kept.keep(recipe=levar.Recipe(), review=levar.Review())
    assert not Kept.all()
    kept.keep(marks=[(1, 2)], recipe=levar.Recipe())
    kept.keep(marks=None)
    assert not Kept.all()


def test_an_envi_pair_is_one_image_whatever_its_header_gains(tmp_path):
    write_map(tmp_path / "a.img", spotted()[0][..., 0], nodata=0)
    Kept.of(tmp_path / "a.img", SHAPE).keep(marks=[(1, 2)])
    with (tmp_path / "a.hdr").open("a") as header:
        header.write("wavelength = {500}\n")
    assert Kept.of(tmp_path / "a.hdr", SHAPE).record
