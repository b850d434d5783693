#!/bin/bash
# `restride batch` as a Slurm job array, one shard for each task:
#
#   sbatch --array=0-15 batch.sbatch INPUT... -o FOLDER [flags of restride batch]
#
# Submit the same line again to finish what a time limit or a failure left. RESTRIDE names the
# program if it is not on PATH. To rerun some tasks only, give the whole count in SHARDS.
#SBATCH --job-name=restride
#SBATCH --array=0-3
#SBATCH --cpus-per-task=4
#SBATCH --mem=8G
#SBATCH --time=08:00:00
#SBATCH --output=restride-%A_%a.log
set -euo pipefail

shard=$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}
if [[ -z ${SHARDS:-} ]] && ((SLURM_ARRAY_TASK_MAX + 1 != SLURM_ARRAY_TASK_COUNT)); then
  echo "number the tasks from 0 with no gaps, or set SHARDS" >&2
  exit 2
fi

# Not every cluster confines jobs with cgroups, so pass on what this one was given.
limits=(--threads "${SLURM_CPUS_PER_TASK:-1}")
if ((${SLURM_MEM_PER_NODE:-0} > 0)); then
  limits+=(--memory "$((SLURM_MEM_PER_NODE / 2))M")
fi

exec "${RESTRIDE:-restride}" batch "${limits[@]}" "$@" --resume --shard "$shard"
