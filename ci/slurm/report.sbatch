#!/usr/bin/env bash
# Joins what fuzz.sbatch left in DIR, and writes DIR/report.html. It fails if there is a finding.
#
#   sbatch --dependency=afterany:ARRAY_JOB ci/slurm/report.sbatch DIR [--suppress FILE]
#SBATCH --job-name=lockstep-report
set -u

runs=("${1:?}"/shards/*/run.json)
lockstep merge "${runs[@]%/run.json}" --out "$1" "${@:2}"
status=$?
((status <= 1)) || exit $status
lockstep report "$@"
