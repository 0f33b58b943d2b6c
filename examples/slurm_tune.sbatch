#!/bin/bash
# Runs a search on a Ray cluster that spans the nodes of one SLURM job.
#
# NOT RUN: this file has never been submitted to SLURM. Treat it as a starting point.
#
# Activate the environment that has zoo, and then `sbatch examples/slurm_tune.sbatch`. If the time
# runs out, submitting it again resumes the search.
#
# This Ray has Ray's own defaults: it listens on the nodes' network, and its head asks cloud
# metadata addresses where it runs. Every node must see the same home folder, for the token.
#SBATCH --job-name=zoo-tune
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=16
#SBATCH --mem=64G
#SBATCH --time=12:00:00
set -euo pipefail

export RAY_USAGE_STATS_ENABLED=0 RAY_AUTH_MODE=token
ray get-auth-token --generate > /dev/null

# This script runs on the job's first node, which becomes the head.
address="$SLURMD_NODENAME:6379"
node=(--num-cpus "$SLURM_CPUS_PER_TASK" --num-gpus 2 --block)
srun --nodes=1 --ntasks=1 --nodelist="$SLURMD_NODENAME" --cpus-per-task="$SLURM_CPUS_PER_TASK" \
  ray start --head --port 6379 --include-dashboard=false "${node[@]}" &
head=$!
until ray health-check --address "$address" 2> /dev/null; do
  kill -0 "$head"  # ends the job if the head has failed
  sleep 5
done

others=$((SLURM_JOB_NUM_NODES - 1))
srun --nodes="$others" --ntasks="$others" --exclude="$SLURMD_NODENAME" \
  --cpus-per-task="$SLURM_CPUS_PER_TASK" ray start --address "$address" "${node[@]}" &

# The trials begin on the head, and spread to the other nodes as those join.
zoo tune --features /shared/features --labels /shared/labels.csv --out /shared/runs/search \
  --address "$address" --workers 16 --cpus-per-worker 2 --gpus-per-worker 0.25 --trials 100
