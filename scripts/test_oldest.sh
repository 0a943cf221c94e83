#!/usr/bin/env bash
# Run the tests in .venv-oldest, on the oldest versions that pyproject.toml allows, with napari 0.6
# and PyQt5. These have wheels for Python 3.11. Any arguments go to pytest.
set -eo pipefail
source "$(dirname "$0")/setup.sh"

install_debian_packages "${QT_LIBRARIES[@]}" "${QT5_LIBRARIES[@]}" xvfb xauth
install_into .venv-test uv
uv venv --quiet --clear --python 3.11 .venv-oldest
uv pip install --quiet --python .venv-oldest --resolution lowest-direct \
  --editable ".[test]" "napari[pyqt5]>=0.6" "pyqt5>=5.15.8"
unset QT_QPA_PLATFORM

export NUMBA_CACHE_DIR=$PWD/.venv-oldest/kernels  # or two versions of Numba would undo each other's
QT_API=pyqt5 PYTEST_QT_API=pyqt5 .venv-oldest/bin/pytest -q -n 2 --dist worksteal -m "not soak" "$@"
