#!/usr/bin/env bash
# Tests and times edge on this machine's GPU, and writes one report. See --help.
set -euo pipefail
root=$(dirname "$(realpath "$0")")/..
python=python3
if [[ -z ${VIRTUAL_ENV:-} && -x $root/.venv/bin/python ]]; then
    python=$root/.venv/bin/python
fi
exec "$python" "$root/tools/check_gpu.py" "$@"
