#!/usr/bin/env bash
# Checks vgpu on a host with an NVIDIA GPU. "make gpu-check" copies this script, as "run", into a
# folder with all that it needs. The files beside it here are its parts.
# shellcheck disable=SC2034 # The parts read the variables in capitals.
set -u

# What only a GPU can show comes first, and what is only a figure last.
all_checks=(cubins ggml pytorch quotas weights pci watchdog audit api benchmarks)

usage="usage: $0 [OPTION]... [CHECK]...
The checks are, in order: ${all_checks[*]}
  --backend NAME              vgpud's backend (nvidia)
  --logs DIR                  where each program's output is kept (a new temporary folder)
  --timeout SECONDS           a program that is silent for this long has hung (30)
  --budget SECONDS            after this long, what is left is named and not run (540)
  --bench-seconds SECONDS     the time for each figure (1)
  --sandbox-without LAYER,... passed to vgpud
Exits with 0 if all passes, 1 if something differs or fails, and otherwise 2: the check could not be
made, or not all of it."

HERE=$(dirname "$(readlink -f "$0")")
BACKEND=nvidia
LOGS=
PATIENCE=30
BUDGET=540
BENCH_SECONDS=1
WITHOUT=
checks=()

for part in "$HERE"/parts/*.sh; do
  # shellcheck source=/dev/null
  . "$part" || exit 2
done

while (($#)); do
  case $1:${2:+value} in
    --backend:value) BACKEND=$2 ;;
    --logs:value) LOGS=$2 ;;
    --timeout:value) PATIENCE=$2 ;;
    --budget:value) BUDGET=$2 ;;
    --bench-seconds:value) BENCH_SECONDS=$2 ;;
    --sandbox-without:value) WITHOUT=$2 ;;
    --help:*) echo "$usage" && exit ;;
    *)
      declare -F -- "check_$1" >/dev/null || die "\"$1\" is not a check, or lacks its value. $usage"
      [[ " ${checks[*]} " == *" $1 "* ]] || checks+=("$1")
      shift
      continue
      ;;
  esac
  shift 2
done
[[ $PATIENCE:$BUDGET =~ ^[1-9][0-9]*:[1-9][0-9]*$ ]] ||
  die "--timeout and --budget need a whole number of seconds, from 1 up."
[[ $BENCH_SECONDS =~ ^[0-9]*\.?[0-9]+$ ]] || die "--bench-seconds needs a number, such as 0.5."
((${#checks[@]})) || checks=("${all_checks[@]}")

[[ $LOGS ]] || LOGS=$(mktemp -d -t gpu-check.XXXXXX)
mkdir -p "$LOGS" || die "cannot create $LOGS. Name another folder with --logs."
LOGS=$(readlink -f "$LOGS")
: >"$LOGS/report.txt" || die "cannot write in $LOGS. Name another folder with --logs."

# A socket's path is short, so a long TMPDIR cannot hold one.
temporary=${TMPDIR:-/tmp}
((${#temporary} <= 64)) || temporary=/tmp
SCRATCH=$(mktemp -d -p "$temporary" gpu-check-XXXXXX) ||
  die "cannot create a folder in $temporary. Set TMPDIR to a writable one."
LEFTOVERS=("$SCRATCH")
trap 'stop_all; rm -rf "${LEFTOVERS[@]}"' EXIT
trap 'die "interrupted"' HUP INT TERM

say "The logs are in $LOGS"
examine_host
start_server
for check in "${checks[@]}"; do
  if has_time; then
    "check_$check"
    stop_all_but vgpud
  else
    not_run "$check"
  fi
done
conclude
