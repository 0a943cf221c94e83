#!/usr/bin/env bash
# Install napari-levar into .venv, and open napari with the widget and a sample.
set -eo pipefail
called_from=$PWD
source "$(dirname "$0")/setup.sh"

install_debian_packages "${QT_LIBRARIES[@]}"
# Later starts need no network, unless the dependencies have changed.
if ! cmp -s pyproject.toml .venv/installed.toml; then
  install_into .venv --editable ".[all]"
  cp pyproject.toml .venv/installed.toml
fi
levar=$PWD/.venv/bin/levar
cd "$called_from"  # where a file's name is meant from
exec "$levar" gui "$@"
