# shellcheck shell=bash
# Runs cmocka programs natively and through vgpu, and compares them test by test.

most_lines=3

# Takes both logs and how both runs ended. It prints "WORD<tab>SUBJECT<tab>TEXT" for each fault, the
# first cause first, or else one such line for the whole program.
compare_logs() {
  awk -v program="$1" -v native_end="$2" -v vgpu_end="$3" '
    function note(key, value) {
      if (!(key in seen)) keys[++count] = key
      seen[key]
      result[side, key] = value
    }
    BEGIN { side = 1; note(program, native_end); side = 2; note(program, vgpu_end) }
    { side = FILENAME == ARGV[1] ? 1 : 2 }
    match($0, /\[ *(RUN|OK|FAILED|SKIPPED|ERROR) *\] [^ ]+$/) {
      line = substr($0, RSTART); gsub(/[][]/, " ", line); split(line, word, " ")
      test = program "/" word[2]
      if (word[1] == "RUN") note(test, "unfinished")
      else if ((side, test) in result) note(test, word[1] == "OK" ? "passed" : tolower(word[1]))
    }
    /^observed: / { note(test "/" (++observed[side, test]), $0) }
    END {
      for (i = 1; i <= count; i++) {
        key = keys[i]
        a = (1, key) in result ? result[1, key] : "not run"
        b = (2, key) in result ? result[2, key] : "not run"
        if (a != b) fault[++faults] = "DIFFERS\t" key "\t" a " natively, " b " through vgpu"
        else if (a == "passed") passed++
        else if (a == "skipped") skipped++
        else if (a !~ /^(exit status 0|observed: .*)$/) fault[++faults] = "FAILS\t" key "\t" a " both ways"
      }
      for (i = 1; i <= faults; i++) print fault[i]
      if (faults) exit
      if (passed) print "AGREES\t" program "\t" passed " test" (passed > 1 ? "s" : "") (skipped ? " (" skipped " skipped)" : "")
      else if (skipped) print "SKIPPED\t" program "\tthis GPU lacks what its tests need"
      else print "FAILS\t" program "\tit ran no test"
    }' "$LOGS/$1.native.log" "$LOGS/$1.vgpu.log"
}

explain_failure() {
  local side cause
  for side in native vgpu; do
    cause=$(grep -a -m 2 -E '^\[ *(ERROR|LINE) *\] ---|error while' "$LOGS/$1.$side.log" |
      sed 's/^.* --- //; s|^/.*/||' | paste -sd ' ')
    was_cut_short || [[ -z $cause ]] || detail "$side: $cause"
  done
}

compare_suite() {
  local name=${1##*/} native_end lines line word subject text
  can_run_natively "$name" "$1" || return
  run "$name.native" natively "$1"
  native_end=$OUTCOME
  run "$name.vgpu" through_vgpu "$1"
  mapfile -t lines < <(compare_logs "$name" "$native_end" "$OUTCOME")
  for line in "${lines[@]:0:most_lines}"; do
    IFS=$'\t' read -r word subject text <<<"$line"
    if [[ $word == AGREES ]]; then
      kernels_verdict "$name" "$text gave the same statuses both ways" "$text passed both ways"
      return
    fi
    verdict "$word" "$subject" "$text"
  done
  ((${#lines[@]} <= most_lines)) || was_cut_short ||
    detail "and $((${#lines[@]} - most_lines)) more, in $name.*.log"
  explain_failure "$name"
}

check_cubins() {
  if [[ $BACKEND == software || $BACKEND == null ]]; then
    verdict SKIPPED cubins "the $BACKEND device takes only PTX"
  else
    compare_suite "$HERE/programs/cubins"
  fi
}

check_api() {
  local program
  for program in "$HERE"/tests/api_*; do
    if has_time; then
      compare_suite "$program"
    else
      not_run "${program##*/}"
    fi
  done
}
