#!/bin/bash
# Extracts features as a SLURM array, with no Ray. Each job takes every 50th slide.
#
# NOT RUN: this file has never been submitted to SLURM. Treat it as a starting point.
#
# Activate the environment that has zoo, run `zoo pull resnet50` if the nodes have no internet, and
# then `sbatch examples/slurm_extract.sbatch`. Submitting it again does only what is missing.
#SBATCH --job-name=zoo-extract
#SBATCH --array=1-50
#SBATCH --gpus=1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=04:00:00
set -euo pipefail

zoo extract /shared/slides --out /shared/features --shard "$SLURM_ARRAY_TASK_ID/50"
