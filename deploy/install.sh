#!/bin/sh
# Installs this checkout into PREFIX, with ffmpeg and the Temporal CLI, so that nothing is downloaded at run time.
set -eu
prefix=$(realpath -m "${1:?usage: install.sh PREFIX [EXTRAS]}")
checkout=$(realpath "$(dirname "$0")/..")

"${PYTHON:-python3.15}" -m venv "$prefix"
"$prefix/bin/pip" install --quiet --no-cache-dir --constraint "$checkout/requirements.lock" "$checkout[${2:-postgres}]"

packages=$(mktemp -d)
trap 'rm -rf "$packages"' EXIT
# With no PATH, the pinned builds are installed even where the machine has others.
PATH="" XDG_CACHE_HOME="$prefix/tools" RATTLER_CACHE_DIR="$packages" "$prefix/bin/python" -P -c '
import asyncio
from workers import toolchain
for tool in (toolchain.FFMPEG, toolchain.TEMPORAL):
    asyncio.run(toolchain.find(tool))
'
for program in ffmpeg ffprobe temporal; do
    ln -sf "$(ls -t "$prefix"/tools/rushes/*/bin/$program | head -n 1)" "$prefix/bin/"
done
