#!/usr/bin/env bash
# Install all that the tests need into .venv-test, and run every check.
set -eo pipefail
source "$(dirname "$0")/setup.sh"

install_debian_packages "${QT_LIBRARIES[@]}" xvfb xauth
install_into .venv-test --editable ".[all,test]" PySide6-Essentials
unset QT_QPA_PLATFORM  # napari needs OpenGL, which Qt's offscreen platform lacks

ruff check .
ruff format --check .
mypy
npe2 validate --imports src/napari_levar/napari.yaml
QT_API=pyqt6 PYTEST_QT_API=pyqt6 pytest -q -n 2 --dist worksteal
QT_API=pyside6 PYTEST_QT_API=pyside6 pytest -q -n 2 --dist worksteal -m "not soak" tests/plugin
