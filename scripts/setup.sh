# Shared by the other scripts, which source it.
cd "$(dirname "${BASH_SOURCE[0]}")/.."

QT_LIBRARIES=(
  libgl1 libegl1 libgl1-mesa-dri libfontconfig1 libdbus-1-3 libglib2.0-0 libxkbcommon-x11-0
  libxcb-cursor0 libxcb-icccm4 libxcb-keysyms1 libxcb-shape0 fonts-dejavu-core
)

QT5_LIBRARIES=(libxcb-xinerama0 libxcb-image0 libxcb-render-util0 libxcb-randr0 libxcb-xfixes0)

# Install those of the named Debian packages that are missing. Other systems are left alone.
install_debian_packages() {
  command -v apt-get >/dev/null || return 0
  local installed missing=() as_root=()
  installed=$(dpkg-query --show --showformat='${db:Status-Status} ${Package}\n')
  for package in "$@"; do
    grep -qxE "installed $package(t64)?" <<<"$installed" || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}"
}

# Print the first Python that is new enough: on macOS and Ubuntu 22.04, python3 is not.
find_python() {
  for python in "${PYTHON:-python3}" python3.{14,13,12,11} python; do
    if "$python" -c "import sys; sys.exit(sys.version_info < (3, 11))" 2>/dev/null; then
      echo "$python"
      return
    fi
  done
  echo "napari-levar needs Python 3.11 or later. Install one, or set PYTHON to its path." >&2
  return 1
}

# Make the virtual environment $1 if needed, activate it, and pip-install the other arguments.
install_into() {
  local bin=bin
  [[ $OSTYPE != msys* && $OSTYPE != cygwin* ]] || bin=Scripts  # Git Bash on Windows
  if [ ! -x "$1/$bin/pip" ]; then
    local python
    python=$(find_python)
    "$python" -c "import ensurepip" 2>/dev/null || install_debian_packages "${python##*/}-venv"
    "$python" -m venv "$1"
  fi
  source "$1/$bin/activate"
  echo "Installing into $1 ..."
  pip install --quiet "${@:2}"
}
