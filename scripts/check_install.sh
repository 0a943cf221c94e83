#!/usr/bin/env bash
# Install the committed tree outside the checkout, as a wheel and from its git URL, without the
# `all` extra. Each install must bring no Qt or napari, and must run the main job.
set -eo pipefail
source "$(dirname "$0")/setup.sh"
checkout=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

main_job() {
  python - <<'PYTHON'
from importlib.resources import files
from importlib.util import find_spec

import levar
from scipy.io import savemat

assert not any(map(find_spec, ("napari", "PyQt5", "PyQt6", "PySide6")))
assert "Detect anomalies" in (files("napari_levar") / "napari.yaml").read_text()
scene = levar.samples.airfield()
assert levar.roc(levar.detect(scene).score, scene.truth).auc > 0.95
savemat("airfield.mat", {"data": scene.data.transpose(1, 2, 0), "map": scene.truth})
PYTHON
  levar detect airfield.mat --out "$1" --overview
}

install_into venv "git+file://$checkout"
main_job from-git
pip wheel --quiet --no-deps --wheel-dir . "$checkout"
pip install --quiet --no-deps --force-reinstall ./napari_levar-*.whl
main_job from-wheel
