#!/usr/bin/env bash
# Installs the package into .venv and runs the tests. Arguments go to pytest:
#   tools/test.sh -m "not slow"    # about a minute
# A test whose server or browser is absent skips and says so; .ci/run installs them all.
set -euo pipefail
cd "$(dirname "$0")/.."
tools/setup.sh test
exec .venv/bin/pytest --numprocesses auto --maxprocesses 4 --dist worksteal "$@"
