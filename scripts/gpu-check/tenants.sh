# shellcheck shell=bash
# What keeps tenants apart: quotas, weights, the watchdog and the audit.

# allocates SUBJECT NAME TENANT MIB ANSWER starts a program that asks for that much and keeps it.
# It gives the verdict if the answer is another.
allocates() {
  local name=$1.$2
  start "$name" as_tenant "$3" "$HERE/programs/occupant" memory "$4"
  await "$name" ' of [0-9]+ MiB$' || { program_fails "$1" "$name" && return 1; }
  has_printed "$name" "^$5\$" && return
  verdict FAILS "$1" "asking for $4 MiB, $name got $(grep -a ' MiB$' "$LOGS/$name.log"), not $5"
  return 1
}

still_holds() {
  ! has_ended "$1" && ! has_printed "$1" '^lost'
}

check_quotas() {
  add_tenant quotas small --memory 256M && add_tenant quotas large --memory 512M &&
    allocates quotas first small 192 "cudaSuccess of 256 MiB" &&
    allocates quotas second small 192 "cudaErrorMemoryAllocation of 256 MiB" &&
    allocates quotas other large 384 "cudaSuccess of 512 MiB" &&
    verdict PASS quotas "each tenant sees its own, and it holds across a tenant's programs"
}

# The percentage that the first log has of the groups of kernels that ended while both had work.
share_of_first() {
  awk '
    $1 == "group" && NF == 3 {
      side = FILENAME == ARGV[1] ? 1 : 2
      ended[side, ++count[side]] = $3
    }
    END {
      from = ended[1, 1] > ended[2, 1] ? ended[1, 1] : ended[2, 1]
      for (side = 1; side <= 2; side++)
        for (i = 1; i <= count[side]; i++)
          done[side] += ended[side, i] > from
      printf "%d\n", done[1] ? 100 * done[1] / (done[1] + done[2]) + 0.5 : 0
    }' "$LOGS/$1.log" "$LOGS/$2.log"
}

check_weights() {
  local name share
  add_tenant weights heavy --weight 3 && add_tenant weights light --weight 1 || return
  for name in heavy light; do
    start "weights.$name" as_tenant "$name" "$HERE/bench/steady_load" kernel 1000 20 0
    await "weights.$name" '^group' || { program_fails weights "weights.$name" && return; }
  done
  sleep 3
  for name in heavy light; do
    has_ended "weights.$name" || continue
    await "weights.$name"
    program_fails weights "weights.$name"
    return
  done
  share=$(share_of_first weights.heavy weights.light)
  if kernels_run && ((share < 67 || share > 83)); then
    verdict FAILS weights "at 3 to 1, the first tenant ran $share% of the kernels, not about 75%"
  else
    kernels_verdict weights "two tenants launched side by side" \
      "at 3 to 1, the first tenant ran $share% of the kernels"
  fi
}

# The kernel ends by itself at last, so a watchdog that fails leaves the GPU usable.
check_watchdog() {
  local limit=500ms PATIENCE=$((PATIENCE + 5))
  add_tenant watchdog hasty --kernel-time $limit &&
    allocates watchdog bystander hasty 2 "cudaSuccess of [0-9]+ MiB" || return
  if ! run watchdog.long as_tenant hasty "$HERE/programs/occupant" time 5000; then
    program_fails watchdog watchdog.long
  elif kernels_run && ! has_printed watchdog.long '^cudaErrorLaunchTimeout$'; then
    verdict FAILS watchdog "under a limit of $limit, a kernel of 5 s gave" \
      "$(tail -n 1 "$LOGS/watchdog.long.log")"
  elif ! benchmark watchdog.after as_tenant hasty "$HERE/bench/bench_start"; then
    program_fails watchdog watchdog.after
  elif ! still_holds watchdog.bystander; then
    verdict FAILS watchdog "the tenant's other program lost the GPU too"
  else
    kernels_verdict watchdog "programs run under a limit" \
      "it ended a long kernel, another program went on, and the GPU works afterwards"
  fi
}

forget_memory() {
  local file
  for file in "/proc/$(pid_of vgpud)"/fd/*; do
    [[ $(readlink "$file") == *vgpu-ledger* ]] && "$HERE/programs/forget_memory" "$file" "$1" && return
  done
  return 1
}

# Two tenants hold more than the audit allows for a context, and then get tiny quotas. That takes
# nothing from the honest one. The other's account has been erased, and only NVML can tell.
check_audit() {
  # It takes two surveys, 3 s apart.
  local name PATIENCE=$((PATIENCE > 10 ? PATIENCE : 10))
  for name in honest liar; do
    add_tenant audit $name --memory 2G || return
  done
  allocates audit honest honest 1280 "cudaSuccess of 2048 MiB" &&
    allocates audit liar liar 1536 "cudaSuccess of 2048 MiB" || return
  if ! run audit.forget forget_memory 1536; then
    verdict "LEFT OUT" audit "vgpud's ledger cannot be changed here. $(last_words audit.forget)"
    return
  fi
  tenant audit set honest --memory 2M && tenant audit set liar --memory 2M || return
  if ! await audit.liar '^lost' || ! has_printed vgpud 'is ended: .* the tenant liar over'; then
    verdict FAILS audit "it did not end a worker with a false account. $(grep -a -m 1 'cannot audit' \
      "$LOGS/vgpud.log" || echo "In a container, NVML may not show the workers under their pids.")"
  elif sleep 0.5 && ! still_holds audit.honest; then
    verdict FAILS audit "a worker with a true account was ended too"
  else
    verdict PASS audit "it ended a worker with a false account, and no other"
  fi
}
