#!/usr/bin/env bash
# One shard of a run for each task of the array. `lockstep` is on the PATH, and DIR is shared.
#
#   sbatch --array=0-15 --time=8:10:00 ci/slurm/fuzz.sbatch DIR --time 8h
#
# Submitting it again, or a requeue, resumes every shard.
#SBATCH --job-name=lockstep
#SBATCH --array=0-3
#SBATCH --requeue
#SBATCH --open-mode=append
set -u

lockstep fuzz --jobs "${SLURM_CPUS_PER_TASK:-1}" --out "${1:?}/shards/$SLURM_ARRAY_TASK_ID" "${@:2}"
# A finding is the report's to tell. The task has done its work.
status=$?
exit $((status == 1 ? 0 : status))
