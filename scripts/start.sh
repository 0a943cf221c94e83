#!/usr/bin/env bash
# Install napari-levar into .venv, and open napari with the widget and a sample.
set -eo pipefail
source "$(dirname "$0")/setup.sh"

install_debian_packages "${QT_LIBRARIES[@]}"
install_into .venv --editable ".[all]"
exec levar gui "$@"
