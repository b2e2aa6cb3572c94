# shellcheck shell=bash
# Runs programs so that none can hold the check up, even one that the kernel cannot kill.
# Each has a name, and its output goes to $LOGS/NAME.log.

declare -A groups=()
cut_short=

has_time() {
  ((SECONDS < BUDGET))
}

# Whether the budget has ended a wait, after which no result means anything.
was_cut_short() {
  [[ $cut_short ]]
}

# start NAME COMMAND...
start() {
  local name=$1
  shift
  rm -f "$SCRATCH/$name".{pid,status}
  : >"$LOGS/$name.log"
  # Job control gives it a process group of its own.
  set -m
  {
    (echo "$BASHPID" >"$SCRATCH/$name.pid" && "$@")
    echo $? >"$SCRATCH/$name.status"
  } </dev/null >>"$LOGS/$name.log" 2>&1 &
  set +m
  groups[$name]=$!
  disown
}

pid_of() {
  cat "$SCRATCH/$1.pid"
}

has_ended() {
  [[ -s $SCRATCH/$1.status ]]
}

has_printed() {
  grep -aqE -- "$2" "$LOGS/$1.log"
}

# await NAME [PATTERN] succeeds once the program has printed that, or with none, has exited with 0.
# Otherwise OUTCOME says what it did.
await() {
  local name=$1 pattern=${2-} heard=$SECONDS looked=$SECONDS size=0 latest ended
  while :; do
    ended=
    ! has_ended "$name" || ended=yes
    [[ $pattern ]] && has_printed "$name" "$pattern" && return
    if [[ $ended ]]; then
      OUTCOME="exit status $(<"$SCRATCH/$name.status")"
      break
    fi
    if ((looked != SECONDS)); then
      looked=$SECONDS latest=$(wc -c <"$LOGS/$name.log")
      ((latest == size)) || heard=$SECONDS size=$latest
    fi
    if ! has_time; then
      OUTCOME="out of time" cut_short=yes
      break
    elif ((SECONDS - heard > PATIENCE)); then
      OUTCOME="hung for $PATIENCE s"
      break
    fi
    sleep 0.05
  done
  stop "$name"
  [[ -z $pattern && $OUTCOME == "exit status 0" ]]
}

run() {
  start "$@"
  await "$1"
}

# The pause lets vgpud end its workers and clear up.
stop() {
  local group=${groups[$1]-} tries
  [[ $group ]] || return 0
  unset "groups[$1]"
  if ! has_ended "$1" && kill -TERM "$(pid_of "$1")" 2>/dev/null; then
    for ((tries = 0; tries < 40; tries++)); do
      has_ended "$1" && break
      sleep 0.05
    done
  fi
  kill -KILL -- "-$group" 2>/dev/null
  return 0
}

stop_all_but() {
  local name
  for name in "${!groups[@]}"; do
    [[ $name == "$1" ]] || stop "$name"
  done
}

stop_all() {
  stop_all_but vgpud
  stop vgpud
}

# vgpu's own message says the most, and otherwise the last line does.
last_words() {
  local log=$LOGS/$1.log
  grep -a '^vgpu' "$log" | tail -n 1 | grep -a . || tail -n 1 "$log"
}

# program_fails SUBJECT NAME, after await has failed.
program_fails() {
  verdict FAILS "$1" "$2: $OUTCOME. $(last_words "$2")"
}
