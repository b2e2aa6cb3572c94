# shellcheck shell=bash
# Runs the benchmarks natively and through vgpu, and over a PCI file, and prints their figures.

# benchmark NAME LAUNCHER... PROGRAM is silent for each figure's time, which is no hang.
benchmark() {
  local PATIENCE=$((PATIENCE + 2 * 10#0${BENCH_SECONDS%.*}))
  run "$@" --seconds "$BENCH_SECONDS"
}

print_figures() {
  local line
  while IFS= read -r line; do
    detail "$line"
  done < <(awk -F '\t' '
    NF == 5 {
      if (!($1 in seen)) names[++count] = $1
      seen[$1]
      figure[FILENAME, $1] = $2 " " $4 " (" $3 ")"
    }
    END {
      for (i = 1; i <= count; i++)
        printf "%-22s%-30s%s\n", names[i], figure[ARGV[1], names[i]], figure[ARGV[2], names[i]]
    }' "$LOGS/$1.native.log" "$LOGS/$1.vgpu.log")
}

# Succeeds if the side's figures were all taken.
take_figures() {
  benchmark "$1.$2" "${@:3}" && return
  was_cut_short || echo "gpu-check: $1 failed. See $LOGS/$1.$2.log" >&2
  program_fails "$1" "$1.$2"
  return 1
}

check_benchmarks() {
  local program name whole
  detail "$(printf '%-22s%-30s%s' "median (p99)" natively "through vgpu")"
  for program in "$HERE"/bench/bench_*; do
    name=${program##*/} whole=yes
    has_time || { not_run "$name" && continue; }
    can_run_natively "$name" "$program" || continue
    take_figures "$name" native natively "$program" || whole=
    take_figures "$name" vgpu through_vgpu "$program" || whole=
    print_figures "$name"
    [[ -z $whole ]] || kernels_verdict "$name" "no call failed" "measured both ways"
  done
}

median_of() {
  awk -F '\t' -v name="$2" '$1 == name { print $2, $4 }' "$LOGS/$1.log"
}

# vgpud and an agent map one file, as a host and its VM do. Each copy is larger than the file.
check_pci() {
  local folder
  if ! folder=$(mktemp -d -p /dev/shm gpu-check-XXXXXX); then
    verdict "LEFT OUT" pci "it needs a writable /dev/shm"
    return
  fi
  LEFTOVERS+=("$folder")
  # A container's /dev/shm is often 64 MiB.
  truncate -s 32M "$folder/region"
  tenant pci add vm --listen "pci:$folder/region" || return
  local vm=(at_address "pci:$folder/region")
  if ! benchmark pci.kernel "${vm[@]}" "$HERE/bench/bench_start"; then
    program_fails pci pci.kernel
  elif ! benchmark pci.copies "${vm[@]}" "$HERE/bench/bench_copies" pageable-{upload,download}; then
    program_fails pci pci.copies
  elif ! benchmark pci.calls "${vm[@]}" "$HERE/bench/bench_calls" decode-step; then
    program_fails pci pci.calls
  else
    kernels_verdict pci "copies through the file arrived whole" "a kernel and copies are right." \
      "Upload $(median_of pci.copies pageable-upload)," \
      "download $(median_of pci.copies pageable-download)," \
      "a token's calls $(median_of pci.calls decode-step)"
  fi
  tenant pci remove vm
}
