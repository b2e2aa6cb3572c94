# shellcheck shell=bash
# The one vgpud that serves all the checks, its sandbox, and its tenants.

report_sandbox() {
  local log=$LOGS/vgpud.log on off
  on=$(sed -n 's/^vgpud: the sandbox has the layers //p' "$log")
  off=$(sed -n 's/^vgpud: the sandbox lacks its layer "\([a-z]*\)".*/\1/p
    s/^vgpud: the sandbox is without \(.*\), as .*/\1/p' "$log" | paste -sd ,)
  headline "device:  $(sed -n 's/^vgpud: listening on .*, serving \(.*\) to the tenant .*/\1/p' "$log")"
  headline "sandbox: on: ${on:-none}; off: ${off:-none}"
  while read -r off; do
    detail "$off"
  done < <(sed -n 's/^vgpud: the sandbox lacks its layer //p' "$log")
}

# A layer that breaks the driver is a failure. The other checks then go on without it, as vgpud
# advises, because time on a GPU is scarce.
start_server() {
  local attempt message
  for attempt in 1 2 3; do
    start vgpud with_libraries "$HERE/bin/vgpud" --backend "$BACKEND" --state "$SCRATCH/state" \
      --listen "unix:$SCRATCH/default.sock" ${WITHOUT:+--sandbox-without "$WITHOUT"}
    await vgpud 'listening on' && report_sandbox && return
    message=$(last_words vgpud)
    [[ $message =~ --sandbox-without\ ([a-z]+(,[a-z]+)*) ]] || break
    WITHOUT+=${WITHOUT:+,}${BASH_REMATCH[1]}
    cp "$LOGS/vgpud.log" "$LOGS/vgpud.refusal-$attempt.log"
    verdict FAILS sandbox "vgpud does not start, so the check goes on without $WITHOUT"
    say "         $message"
  done
  die "vgpu cannot start its $BACKEND backend ($OUTCOME). $message"
}

# tenant SUBJECT WORD... runs "vgpu tenant", and gives the verdict if that fails.
tenant() {
  run tenant with_libraries "$HERE/bin/vgpu" tenant "${@:2}" --state "$SCRATCH/state" && return
  program_fails "$1" tenant
  return 1
}

# add_tenant SUBJECT NAME OPTION...
add_tenant() {
  tenant "$1" add "$2" --listen "unix:$SCRATCH/$2.sock" "${@:3}"
}

# These replace the shell, so they are for "start" and "run".
at_address() {
  with_libraries "$HERE/bin/vgpu" run --server "$1" -- "${@:2}"
}

as_tenant() {
  at_address "unix:$SCRATCH/$1.sock" "${@:2}"
}

through_vgpu() {
  as_tenant default "$@"
}
