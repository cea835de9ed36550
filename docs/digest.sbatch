#!/bin/bash
# Digests a job's traces on several nodes, then writes the reports on one.
#
#   sbatch digest.sbatch TRACES OUT [flags for rankbook report]
#
# The digests go to OUT/digests and the reports to OUT. Both paths must be on a
# file system that all nodes share. If the job is killed, submit it again: it
# goes on where it stopped. Options given to sbatch override those below, and
# RANKBOOK names the program if it is not on the PATH.
#
#SBATCH --job-name=rankbook
#SBATCH --nodes=4
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
#SBATCH --mem=32G
#SBATCH --time=1:00:00
set -euo pipefail

if [ $# -lt 2 ]; then
	echo "usage: sbatch digest.sbatch TRACES OUT [flags for rankbook report]" >&2
	exit 2
fi
traces=$1
out=$2
shift 2
rankbook=${RANKBOOK:-rankbook}

# Some versions of srun do not inherit --cpus-per-task. If a task fails, the
# others finish, and its ranks are reported as missing.
status=0
srun --cpus-per-task="${SLURM_CPUS_PER_TASK:-1}" --kill-on-bad-exit=0 --wait=0 \
	"$rankbook" digest "$traces" -o "$out/digests" || status=$?
"$rankbook" report "$out/digests" -o "$out" "$@"
exit "$status"
