#!/bin/sh
# Runs one fuzzer: "run.sh PROGRAM runs N" tries the same N inputs each time, starting from its
# seeds; "run.sh PROGRAM seconds N" goes on from what earlier runs kept in PROGRAM.corpus.
# Other tests may leave more seeds in PROGRAM.given.
# An input that fails is saved beside the program, and "PROGRAM FILE" repeats it.
set -eu
program=$1
dictionary=$(dirname "$0")/${program##*fuzz_}.dict

if [ "$2" = runs ]; then
  corpus=$program.seeded
  rm -rf "$corpus"
  # Compared values include addresses, which differ from run to run.
  set -- -runs="$3" -seed=1 -use_cmp=0 -reload=0 -verbosity=0
else
  corpus=$program.corpus
  set -- -max_total_time="$3" -entropic_scale_per_exec_time=1
fi
[ ! -e "$dictionary" ] || set -- "$@" -dict="$dictionary"
mkdir -p "$corpus" "$program.given"

export VGPU_FUZZ_SEEDS="$corpus"
export ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=64:quarantine_size_mb=16
export UBSAN_OPTIONS=print_stacktrace=1
exec "$program" "$@" -max_len=16384 -timeout=120 -close_fd_mask=3 -print_final_stats=1 \
  -artifact_prefix="$program-" "$corpus" "$program.given"
