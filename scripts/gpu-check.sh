#!/bin/sh
# Runs vgpu's API tests on NVIDIA's own libraries, then through vgpu, and reports each difference.
# Then it runs the benchmarks both ways.
# "make gpu-check" copies this script, as "run", into a folder with all that it needs.
set -eu

usage="usage: $0 [--backend NAME] [--logs DIR] [--timeout SECONDS] [--bench-seconds SECONDS]
Exits with 0 if every test agrees and none fails, 1 if not, and 2 if the check could not be made."
here=$(dirname "$(readlink -f "$0")")
backend=nvidia
logs=
seconds=300
bench_seconds=1

die() {
  printf 'gpu-check: %s\n' "$*" >&2
  exit 2
}

while [ $# -gt 0 ]; do
  case $1:${2:+value} in
    --backend:value) backend=$2 ;;
    --logs:value) logs=$2 ;;
    --timeout:value) seconds=$2 ;;
    --bench-seconds:value) bench_seconds=$2 ;;
    --help:*) echo "$usage" && exit ;;
    *) die "$usage" ;;
  esac
  shift 2
done

# The toolkit's installer does not always tell the loader where it put cuBLAS.
export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$here/lib:${CUDA_HOME:-/usr/local/cuda}/lib64"
export CMOCKA_MESSAGE_OUTPUT=stdout

require_libraries() {
  libraries=$(LC_ALL=C ldd "$here/bin/vgpu" "$here"/tests/api_* 2>&1) ||
    die "the programs in $here are missing, or not for this machine: $libraries"
  case $libraries in
    *GLIBC_*"not found"*)
      die "this host's glibc is too old. Run \"make gpu-check\" on a system no newer than this one." ;;
    *"libcuda.so.1 => not found"* | *"libnvidia-ml.so.1 => not found"*)
      die "NVIDIA's driver (libcuda.so.1, libnvidia-ml.so.1) is missing. Install version 580 or later." ;;
    *"libcublas.so.13 => not found"* | *"libcublasLt.so.13 => not found"*)
      die "cuBLAS 13 (libcublas.so.13) is missing. It is not part of the driver: install it, or add" \
        "its folder to LD_LIBRARY_PATH." ;;
    *"not found"*) die "libraries are missing: $(echo "$libraries" | grep 'not found' | sort -u)" ;;
  esac
}

# Turns cmocka's output into lines of "program/test<tab>result".
results_of() {
  awk -v program="$1" '
    match($0, /\[ *(RUN|OK|FAILED|SKIPPED|ERROR) *\] [^ ]+$/) {
      line = substr($0, RSTART); gsub(/[][]/, " ", line); split(line, word, " ")
      if (word[1] == "RUN") result[word[2]] = "unfinished"
      else if (word[2] in result) result[word[2]] = word[1] == "OK" ? "passed" : tolower(word[1])
    }
    END { for (test in result) print program "/" test "\t" result[test] }'
}

# run_tests SIDE [LAUNCHER...] writes each program's log, and all the results, under $logs.
run_tests() {
  side=$1
  shift
  for program in "$here"/tests/api_*; do
    name=${program##*/}
    log=$logs/$name.$side.log
    echo "$side: $name" >&2
    status=0
    timeout --foreground --kill-after 5 "$seconds" "$@" "$program" </dev/null >"$log" 2>&1 ||
      status=$?
    results_of "$name" <"$log"
    # This catches what happens outside any test, such as a crash at exit.
    printf '%s\texit status %s\n' "$name" "$status"
  done >"$logs/$side.results"
}

report() {
  awk -F '\t' '
    { seen[$1]; if (FILENAME == ARGV[1]) native[$1] = $2; else remote[$1] = $2 }
    END {
      for (test in seen) {
        a = test in native ? native[test] : "not run"
        b = test in remote ? remote[test] : "not run"
        if (a != b) { differ++; print "DIFFERS  " test ": " a " natively, " b " through vgpu" | "sort" }
        else if (a == "passed") passed++
        else if (a == "skipped") skipped++
        else if (a != "exit status 0") { failed++; print "FAILS    " test ": " a " both ways" | "sort" }
      }
      close("sort")
      printf "%d passed both ways, %d skipped, %d failed both ways, %d differ\n",
        passed, skipped, failed, differ
      exit differ + failed > 0
    }' "$logs/native.results" "$logs/vgpu.results"
}

# run_benchmarks SIDE [LAUNCHER...] writes all the figures under $logs. It fails if a program does.
run_benchmarks() {
  side=$1
  shift
  outcome=0
  for program in "$here"/bench/bench_*; do
    name=${program##*/}
    echo "$side: $name" >&2
    timeout --foreground --kill-after 5 "$seconds" "$@" "$program" --seconds "$bench_seconds" \
      </dev/null 2>"$logs/$name.$side.log" ||
      { outcome=1 && echo "gpu-check: $name failed. See $logs/$name.$side.log" >&2; }
  done >"$logs/$side.figures"
  return $outcome
}

report_figures() {
  awk -F '\t' '
    NF == 5 {
      if (!($1 in seen)) names[++count] = $1
      seen[$1]
      figure[FILENAME, $1] = $2 " " $4 " (" $3 ")"
    }
    END {
      line = "%-22s%-30s%s\n"
      printf line, "median (p99)", "natively", "through vgpu"
      for (i = 1; i <= count; i++)
        printf line, names[i], figure[ARGV[1], names[i]], figure[ARGV[2], names[i]]
    }' "$logs/native.figures" "$logs/vgpu.figures"
}

require_libraries
[ -n "$logs" ] || logs=$(mktemp -d -t gpu-check.XXXXXX)
mkdir -p "$logs" || die "cannot create $logs. Name another folder with --logs."
logs=$(readlink -f "$logs")
echo "The logs are in $logs"

run_tests native
grep -q 'passed$' "$logs/native.results" ||
  die "no test passes natively, so there is nothing to compare. See whether nvidia-smi finds a GPU."
"$here/bin/vgpu" run --backend "$backend" -- true || die "vgpu cannot start its $backend backend."
run_tests vgpu "$here/bin/vgpu" run --backend "$backend" --
verdict=0
if [ -d "$here/bench" ]; then
  run_benchmarks native || verdict=1
  run_benchmarks vgpu "$here/bin/vgpu" run --backend "$backend" -- || verdict=1
  report_figures
fi
report || verdict=1
exit $verdict
