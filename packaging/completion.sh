# shellcheck shell=bash
# Completes vgpu and vgpud in bash. It reads their --help, so it knows whatever they do.

_vgpu_offer() {
  mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}")
}

_vgpu_tenants() {
  "$1" tenant list --json 2>/dev/null | grep -o '"name": *"[A-Za-z0-9._-]*"' | cut -d '"' -f 4
}

_vgpu_services() {
  systemctl list-unit-files --type=service --no-legend 2>/dev/null | sed -n 's/\.service .*//p'
}

# With nothing offered, bash completes file names.
_vgpu() {
  local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
  local command=() help
  COMPREPLY=()
  [[ $program == *vgpud ]] || ((COMP_CWORD == 1)) || command=("${COMP_WORDS[1]}")
  help=$("$program" "${command[@]}" --help 2>/dev/null) || return 0
  help=${help%%$'\n'Example*}

  if [[ $before == -- ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$word")
  elif [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *' -- '* ]]; then
    return 0
  elif [[ $before == --backend ]]; then
    _vgpu_offer 'auto nvidia software null'
  elif [[ $before == --service ]]; then
    _vgpu_offer "$(_vgpu_services)"
  elif [[ $word == -* ]]; then
    _vgpu_offer "$(grep -oE -- '(^ +|\[)--[a-z-]+' <<<"$help" | tr -d '[ ' | sort -u) --help --version"
  elif [[ $program == *vgpud ]]; then
    return 0
  elif ((COMP_CWORD == 1)); then
    _vgpu_offer "$(sed -nE 's/^  ([a-z]+)  .*/\1/p' <<<"$help")"
  elif ((COMP_CWORD == 2)); then
    _vgpu_offer "$(sed -nE 's/^(Usage:)? +vgpu [a-z]+ ([a-z|]+).*/\2/p' <<<"$help" | tr '|' ' ')"
  elif ((COMP_CWORD == 3)) && [[ $help =~ [\ \|]"$before"[a-z\|]*" NAME" ]]; then
    _vgpu_offer "$(_vgpu_tenants "$program")"
  fi
}

complete -o default -F _vgpu vgpu vgpud
