#!/bin/bash
# Sampling or scoring as a job array. The last task to finish merges the shards:
#
#   sbatch --array=0-63 --gpus=1 slurm/array.sh sample runs/flow -n 10000000 --out jets.parquet
#
# If tasks fail, submit it again with an array of any size. Finished shards are kept.
#SBATCH --job-name=jetsurf
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
exec jetsurf "$@" --worker "$((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN))/$SLURM_ARRAY_TASK_COUNT"
