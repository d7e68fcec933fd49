#!/bin/bash
# A whole study on any number of nodes and GPUs. Give the resources to sbatch and the study to the script:
#
#   sbatch --nodes=2 --gpus-per-node=4 --cpus-per-task=32 --time=24:00:00 \
#     slurm/study.sh surf --preset paper --data '/data/JetClass/*.root' --classes qcd,top --out runs/surf
#
# Several GPUs train each model together. For small models, give one node and JETSURF_PROCESSES=1: the study then
# runs its stages side by side on all of the node's GPUs.
#
# Submit it from the environment that has jetsurf. When preempted or near its time limit, the job saves, goes
# back into the queue, and goes on where it stopped.
#SBATCH --job-name=jetsurf
#SBATCH --ntasks-per-node=1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@120
set -euo pipefail

trap 'scontrol requeue "$SLURM_JOB_ID"; wait' USR1

processes=${JETSURF_PROCESSES:-${SLURM_GPUS_ON_NODE:-1}}
cpus=${SLURM_CPUS_PER_TASK:-1}
export OMP_NUM_THREADS=$((cpus > processes ? cpus / processes : 1))

if ((SLURM_JOB_NUM_NODES == 1)); then
  meeting=(--standalone --local-addr=127.0.0.1)
else
  first_node=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
  meeting=(--rdzv-backend=c10d --rdzv-id="$SLURM_JOB_ID" --rdzv-endpoint="$first_node:$((20000 + SLURM_JOB_ID % 10000))")
fi

# In the background, so that the shell can act on the signal.
srun --cpus-per-task="$cpus" --kill-on-bad-exit \
  torchrun --nnodes="$SLURM_JOB_NUM_NODES" --nproc-per-node="$processes" "${meeting[@]}" -m jetsurf study "$@" &
wait $!
