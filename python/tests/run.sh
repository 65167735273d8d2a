#!/usr/bin/env bash
# Runs the named test modules in the Python that TARGET_PYTHON names. ci/targets sets that up.
export LOCKSTEP=$PWD/tools/lockstep PYTHONPATH=$PWD/python:$PWD/python/tests PYTHONDONTWRITEBYTECODE=1
exec "${TARGET_PYTHON:?run ci/targets}" -m unittest "$@"
