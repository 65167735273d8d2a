#!/usr/bin/env bash
# Runs the converter's tests in the Python that TARGET_PYTHON names. ci/targets sets that up.
export LOCKSTEP=$PWD/tools/lockstep PYTHONPATH=$PWD/harness/adapters/python PYTHONDONTWRITEBYTECODE=1
exec "${TARGET_PYTHON:?run ci/targets}" -m unittest pt2_test pt2_code_test
