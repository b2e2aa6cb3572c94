# shellcheck shell=bash
# What the check prints, and the exit status that follows from it.

declare -A judged=()
unreached=()
headlines=()

say() {
  printf '%s\n' "$*"
  printf '%s\n' "$*" >>"$LOGS/report.txt"
}

# Said again at the end, since a remote runner may keep only the end of the output.
headline() {
  headlines+=("$*")
  say "$*"
}

die() {
  printf 'gpu-check: %s\n' "$*" >&2
  exit 2
}

detail() {
  say "         ${1:0:200}"
}

# The rehearsal's GPU completes a launch without running its kernel.
kernels_run() {
  [[ -z ${REHEARSAL+set} ]]
}

not_run() {
  [[ " ${unreached[*]} " == *" $1 "* ]] || unreached+=("$1")
}

# verdict WORD SUBJECT TEXT...
verdict() {
  local word=$1 subject=${2%%/*} text="$2: ${*:3}"
  if was_cut_short; then
    not_run "$subject"
    return
  fi
  [[ "${judged[$word]-} " == *" $subject "* ]] || judged[$word]+=" $subject"
  say "$(printf '%-9s%s' "$word" "${text:0:400}")"
}

# kernels_verdict SUBJECT WHAT_WAS_SEEN WHAT_KERNELS_SHOWED..., for a check that has found no fault.
kernels_verdict() {
  if kernels_run; then
    verdict PASS "$1" "${@:3}"
  else
    verdict UNJUDGED "$1" "$2. No kernel ran, so it could not be judged."
  fi
}

conclude() {
  local word line
  say "" && say "After $SECONDS s:"
  for line in "${headlines[@]}"; do
    say "$line"
  done
  for word in PASS SKIPPED UNJUDGED "LEFT OUT" DIFFERS FAILS; do
    [[ -z ${judged[$word]-} ]] || say "$(printf '%-8s%s' "$word" "${judged[$word]}")"
  done
  ((${#unreached[@]} == 0)) || say "NOT RUN  ${unreached[*]}: the budget of $BUDGET s ran out"
  [[ -z ${judged[DIFFERS]-}${judged[FAILS]-} ]] || exit 1
  [[ -z ${judged[UNJUDGED]-}${judged[LEFT OUT]-}${unreached[*]} ]] ||
    die "nothing failed, but not all of the check could be made."
  exit 0
}
