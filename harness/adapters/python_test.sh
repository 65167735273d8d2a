#!/usr/bin/env bash
# Runs python/$1.py in the Python that TARGET_PYTHON names. ci/targets sets that up.
export PYTHONPATH=$PWD/harness/adapters/python PYTHONDONTWRITEBYTECODE=1
exec "${TARGET_PYTHON:?run ci/targets}" "harness/adapters/python/$1.py"
