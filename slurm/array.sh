#!/bin/bash
# Sampling or scoring as a job array. The last task to finish merges the shards:
#
#   sbatch --array=0-63 --gpus=1 slurm/array.sh sample runs/flow -n 10000000 --out jets.parquet
#
# If tasks fail, submit it again with any array, such as --array=3,7. Its tasks share all shards that are missing.
#SBATCH --job-name=jetsurf
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
count=$SLURM_ARRAY_TASK_COUNT

if ((SLURM_ARRAY_TASK_MAX - SLURM_ARRAY_TASK_MIN + 1 == count)); then
  exec jetsurf "$@" --worker "$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))/$count"
fi

# In an array with gaps, Slurm does not tell a task its rank. So each takes the first free one, by making a link,
# which only one task can. A requeued task finds its own link again.
ranks=.jetsurf-array-$SLURM_ARRAY_JOB_ID
mkdir -p "$ranks"
for ((rank = 0; rank < count; rank++)); do
  ln -sn "task-$SLURM_ARRAY_TASK_ID" "$ranks/$rank" 2>/dev/null || true
  if [[ $(readlink "$ranks/$rank") == "task-$SLURM_ARRAY_TASK_ID" ]]; then
    jetsurf "$@" --worker "$rank/$count"
    touch "$ranks/done-$rank"
    finished=("$ranks"/done-*)
    if ((${#finished[@]} == count)); then rm -rf "$ranks"; fi
    exit 0
  fi
done
echo "array.sh: cannot take a rank in $PWD/$ranks; submit from a folder that all nodes can write to" >&2
exit 1
