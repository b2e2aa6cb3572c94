# shellcheck shell=bash
# Runs the host's own PyTorch, if it has one, natively and through vgpu.

# Relative errors of whole tensors. Both sides run the same kernels, but some of those sum in any
# order. The CPU has neither TF32 nor half precision.
pytorch_from_native=0.002
pytorch_from_cpu=0.02

# Sets "python". conda keeps the library outside the package.
find_pytorch() {
  local prefix site
  while read -r prefix; do
    for site in "$prefix"/lib{,64}/python3*/{site,dist}-packages; do
      [[ $prefix && -d $site/torch ]] || continue
      [[ -e $site/torch/lib/libtorch_cuda.so || -e $prefix/lib/libtorch_cuda.so ]] || continue
      python=$prefix/bin/$(basename "${site%/*}")
      [[ -x $python ]] || python=$(command -v "${python##*/}" python3 | head -n 1)
      return 0
    done
  done < <(python_prefixes)
  return 1
}

# measure_pytorch SIDE LAUNCHER gives the verdict if it fails. A first import is slow, and silent.
measure_pytorch() {
  local PATIENCE=$((4 * PATIENCE))
  run "pytorch.$1" "$2" "$python" "$HERE/parts/workloads.py" measure "$BENCH_SECONDS" \
    "$SCRATCH/pytorch.results" && return
  program_fails pytorch "pytorch.$1"
  return 1
}

judge_workload() {
  local name=$1 from_cpu=$2 from_native=$3 vgpu=$4 subject=pytorch/${1// /-} native figures
  native=$(awk -F '|' -v name="$name" '$1 == "result" && $2 == name { print $5 }' \
    "$LOGS/pytorch.native.log")
  figures="the error is $from_native from the native run, and $from_cpu from the CPU"
  if kernels_run && ! is_within "$from_native" $pytorch_from_native; then
    verdict DIFFERS "$subject" "$figures (at most $pytorch_from_native from the native run)"
  elif kernels_run && ! is_within "$from_cpu" $pytorch_from_cpu; then
    verdict FAILS "$subject" "$figures (at most $pytorch_from_cpu from the CPU)"
  else
    kernels_verdict "$subject" "it ran both ways" "$figures. $native steps a second" \
      "natively, $vgpu through vgpu ($(percentage "$vgpu" "$native"))"
  fi
}

percentage() {
  LC_ALL=C awk -v part="$1" -v whole="$2" 'BEGIN { printf "%.1f%%", whole ? 100 * part / whole : 0 }'
}

check_pytorch() {
  local python fields count=0
  if [[ $BACKEND == software ]]; then
    verdict SKIPPED pytorch "the software device cannot run its machine code"
    return
  elif ! find_pytorch; then
    verdict SKIPPED pytorch "this host has no PyTorch for CUDA. Activate its environment, if it has."
    return
  fi
  measure_pytorch native natively && measure_pytorch vgpu through_vgpu || return
  while IFS='|' read -ra fields; do
    [[ ${fields[0]-} == result ]] && judge_workload "${fields[@]:1}" && count=$((count + 1))
  done <"$LOGS/pytorch.vgpu.log"
  ((count)) || verdict FAILS pytorch "it gave no result, in pytorch.vgpu.log"
}
