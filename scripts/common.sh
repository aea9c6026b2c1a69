# What the scripts share. Source it; it does not change the working directory.
# shellcheck shell=bash

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$(realpath -m "${CUPTI_EXPORTER_BUILD:-$repository/build}")

say() {
  echo "${0##*/}: $*" >&2
}

# Not the python3 on PATH, which may be a virtual environment without the distribution's packages.
system_python() {
  /usr/bin/python3 "$@"
}

# Arguments go to the configure step. Unlike -G, the variable yields to an existing build folder.
build_project() {
  CMAKE_GENERATOR=Ninja cmake -S "$repository" -B "$build" --log-level=WARNING "$@"
  cmake --build "$build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
}
