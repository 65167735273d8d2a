#!/usr/bin/env bash
# Runs the named test modules in the Python that TARGET_PYTHON names, or XLA_PYTHON for those of
# XLA. ci/targets sets that up.
export LOCKSTEP=$PWD/tools/lockstep PYTHONPATH=$PWD/python:$PWD/python/tests PYTHONDONTWRITEBYTECODE=1
[[ $1 == xla_* ]] && TARGET_PYTHON=${XLA_PYTHON:-}
exec "${TARGET_PYTHON:?run ci/targets}" -m unittest "$@"
