# shellcheck shell=bash
# Decodes with llama.cpp, a token at a time, natively and through vgpu.

# Mean KL divergences. Both sides run the same kernels, so only the rounding of the saved logits
# lies between them. The CPU's kernels are others.
most_from_native=0.0001
most_from_cpu=0.01

# decode SUBJECT NAME LAUNCHER PROGRAM OPTION... gives the verdict if the program fails. The driver
# is silent while it compiles, which it must do on a GPU for which the folder has no machine code.
decode() {
  local PATIENCE=$PATIENCE
  [[ $(device_capability) =~ ^(8.[69]|9.0)$ ]] || PATIENCE=$((4 * PATIENCE))
  run "$1.$2" "$3" "$SCRATCH/ggml/bin/$4" "${@:5}" --threads 1 && return
  program_fails "$1" "$1.$2"
  return 1
}

device_capability() {
  sed -n 's/^compute capability //p' "$LOGS/first-kernel.log"
}

# score NAME LAUNCHER LOGITS OPTION...
score() {
  decode ggml-numbers "$1" "$2" llama-perplexity --model "$SCRATCH/ggml/seeded.gguf" \
    --kl-divergence-base "$SCRATCH/ggml/$3.logits" --ctx-size 64 --batch-size 64 --ubatch-size 1 \
    --gpu-layers 999 --flash-attn on --fit off --no-warmup "${@:4}" || return
  has_printed "ggml-numbers.$1" 'CUDA0 model buffer' && return
  verdict FAILS ggml-numbers "llama.cpp did not use the GPU, in ggml-numbers.$1.log"
  return 1
}

# From the last row of running means.
divergence_in() {
  LC_ALL=C awk '/^ *[0-9]+ .*±.*±.*±.*%/ { gsub(/±/, " "); mean = $6 } END { print mean }' \
    "$LOGS/ggml-numbers.$1.log"
}

is_within() {
  [[ $1 =~ ^-?[0-9.]+$ ]] && LC_ALL=C awk -v value="$1" -v most="$2" 'BEGIN { exit value > most }'
}

compare_numbers() {
  local from_native from_cpu
  score native natively native --file "$SCRATCH/ggml/text" --chunks 1 &&
    score vgpu through_vgpu native --kl-divergence &&
    score vgpu-cpu through_vgpu cpu --kl-divergence || return
  from_native=$(divergence_in vgpu) from_cpu=$(divergence_in vgpu-cpu)
  if kernels_run && ! is_within "$from_native" $most_from_native; then
    verdict DIFFERS ggml-numbers "the KL divergence through vgpu is ${from_native:-unknown} from" \
      "the native run (at most $most_from_native), and ${from_cpu:-unknown} from the CPU"
    return 1
  elif kernels_run && ! is_within "$from_cpu" $most_from_cpu; then
    verdict FAILS ggml-numbers "both ways, the KL divergence from the CPU is ${from_cpu:-unknown}" \
      "(at most $most_from_cpu)"
    return 1
  else
    kernels_verdict ggml-numbers "llama.cpp decoded on the GPU both ways" "the KL divergence" \
      "through vgpu is $from_native from the native run, and $from_cpu from the CPU"
  fi
}

# speed_in SIDE prints tokens a second, and fails if they were not made on the GPU.
speed_in() {
  sed -n 's/.*"gpu_info": "[^"].*"avg_ts": \([0-9.]*\).*/\1/p' "$LOGS/ggml-speed.$1.log" | grep .
}

# compare_speed MODEL DESCRIPTION
compare_speed() {
  local native vgpu tokens figures
  tokens=$(awk -v seconds="$BENCH_SECONDS" 'BEGIN { print int(4 + 124 * (seconds < 1 ? seconds : 1)) }')
  local options=(llama-bench --model "$SCRATCH/ggml/$1.gguf" --n-prompt 0 --n-gen "$tokens"
    --repetitions 5 --flash-attn 1 --output jsonl --progress --verbose)
  decode ggml-speed "$1.native" natively "${options[@]}" &&
    decode ggml-speed "$1.vgpu" through_vgpu "${options[@]}" || return
  if native=$(speed_in "$1.native") && vgpu=$(speed_in "$1.vgpu"); then
    figures=$(LC_ALL=C awk -v a="$native" -v b="$vgpu" 'BEGIN {
      printf "%.1f tokens a second natively, %.1f through vgpu (%.1f%%)", a, b, 100 * b / a }')
    kernels_verdict ggml-speed "$2 decoded both ways" "$2: $figures"
  else
    verdict FAILS ggml-speed "llama.cpp did not use the GPU, in ggml-speed.$1.*.log"
  fi
}

check_ggml() {
  if [[ ! -e $HERE/ggml.tar.gz ]]; then
    verdict "LEFT OUT" ggml "the folder was packed without it. Pack it where there is a conda client."
    return
  fi
  mkdir -p "$SCRATCH/ggml"
  if ! run ggml.unpack tar --no-same-owner -xzf "$HERE/ggml.tar.gz" -C "$SCRATCH/ggml"; then
    verdict "LEFT OUT" ggml "it cannot be unpacked in $SCRATCH: $(last_words ggml.unpack)"
    return
  fi
  can_run_natively ggml "$SCRATCH/ggml/bin/llama-bench" || return
  # After a failure, speed would mean nothing.
  compare_numbers && compare_speed seeded "a tiny model" || return
  # The software device is too slow for it.
  [[ $BACKEND == software ]] || compare_speed large "a model of 1.2B in Q8_0"
  rm -rf "$SCRATCH/ggml"
}
