#!/usr/bin/env bash
# Runs python/pt2_indices_test.py in the Python that TARGET_PYTHON names. ci/targets sets that up.
export LOCKSTEP=$PWD/tools/lockstep PYTHONPATH=$PWD/harness/adapters/python PYTHONDONTWRITEBYTECODE=1
exec "${TARGET_PYTHON:?run ci/targets}" harness/adapters/python/pt2_indices_test.py
