# shellcheck shell=bash
# Finds NVIDIA's libraries on this host, and runs programs on them.

driver_folders=(
  /usr/local/nvidia/lib64 /usr/local/nvidia/lib /home/kubernetes/bin/nvidia/lib64
  /run/nvidia/driver/usr/lib/*-linux-gnu /run/nvidia/driver/usr/lib64 /run/opengl-driver/lib
  /usr/lib/*-linux-gnu/nvidia/current /usr/lib64/nvidia /usr/lib64 /usr/lib/wsl/lib
)

# Only vgpu's and the check's own programs get this. The host's tools keep their own libraries.
library_path=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$HERE/lib
native_extras=
declare -A missing_libraries=() # what to install, by the name that programs link

# Those in use come first: the active one, and then each whose programs are on PATH.
python_prefixes() {
  local bins bin parent
  printf '%s\n' "${VIRTUAL_ENV-}" "${CONDA_PREFIX-}"
  IFS=: read -ra bins <<<"$PATH"
  for bin in "${bins[@]}"; do
    echo "${bin%/bin}"
  done
  printf '%s\n' "${PYTHONUSERBASE:-${HOME-}/.local}" /usr/local /usr /venv
  for parent in "$PWD" "${HOME-}" /opt /usr/local /workspace /app; do
    printf '%s\n' "$parent"/{*,.venv,*/.venv,*/venv,*/envs/*,.conda/envs/*,.virtualenvs/*,.pyenv/versions/*}
  done
}

library_folders() {
  local prefix sites site
  printf '%s\n' "${CUDA_HOME:-/usr/local/cuda}/lib64" /usr/local/cuda*/lib64 /opt/cuda/lib64
  IFS=: read -ra sites <<<"${PYTHONPATH-}"
  for site in "${sites[@]}"; do
    printf '%s\n' "$site"/nvidia/*/lib
  done
  while read -r prefix; do
    [[ $prefix && -d $prefix/lib ]] || continue
    printf '%s\n' "$prefix"/lib{,64}/python3*/{site,dist}-packages/nvidia/*/lib "$prefix/lib"
  done < <(python_prefixes)
}

# find_library NAME FOLDER... sets "found" to the file that the loader knows, or else to the first
# in those folders, which it then makes known.
find_library() {
  local name=$1 folder
  shift
  found=$(LD_LIBRARY_PATH=$library_path LD_PRELOAD=$name LD_TRACE_LOADED_OBJECTS=1 "$BASH" 2>&1)
  if [[ $found =~ $'\t'"$name => "(/[^$'\n']*)" (0x" ]]; then
    found=${BASH_REMATCH[1]}
    return
  fi
  for folder in "$@"; do
    found=$folder/$name
    [[ $folder == /* && -r $found ]] && library_path+=:$folder && return
  done
  return 1
}

find_driver() {
  local name
  for name in libnvidia-ml.so.1 libcuda.so.1; do
    find_library "$name" "${driver_folders[@]}" ||
      die "NVIDIA's driver ($name) is missing. Install version 580 or later, or add its folder to" \
        "LD_LIBRARY_PATH."
  done
  headline "driver:  $(readlink -f "$found")"
}

# Each line of the list has a library's title, and then its names, the newest first.
find_described_libraries() {
  local folders words name
  mapfile -t folders < <(library_folders)
  while read -ra words; do
    for name in "${words[@]:1}"; do
      find_library "$name" "${folders[@]}" && break
      found=
    done
    if [[ ! $found ]]; then
      missing_libraries[${words[1]}]=${words[0]}
    elif [[ $name != "${words[1]}" ]]; then
      # vgpud takes any. The programs are linked against the newest, and reach it through this.
      native_extras+=:$HERE/lib/on-$name
    fi
    headline "$(printf '%-8s' "${words[0]}:")" \
      "${found:-none in the path of the loader, the CUDA toolkit or the folders of pip}"
  done <"$HERE/parts/libraries.txt"
}

require_libraries() {
  local listing
  listing=$(LC_ALL=C LD_LIBRARY_PATH=$library_path ldd "$HERE"/bin/vgpu{,d} "$HERE/programs/occupant" 2>&1) ||
    die "the programs in $HERE are missing, or not for this machine: $listing"
  case $listing in
    *GLIBC_*"not found"*)
      die "this host's glibc is too old. Run \"make gpu-check\" on a system no newer than this one." ;;
    *"not found"*) die "libraries are missing: $(grep 'not found' <<<"$listing" | sort -u)" ;;
  esac
}

examine_host() {
  headline "host:    $(uname -sr), $(nproc) cores, as uid $EUID"
  kernels_run || headline "This is a rehearsal. No kernel runs, and the figures mean nothing."
  find_driver
  find_described_libraries
  require_libraries
  if ! { run first-kernel natively "$HERE/programs/occupant" time 1 &&
    has_printed first-kernel '^cudaSuccess$'; }; then
    die "no kernel runs natively ($OUTCOME, $(last_words first-kernel)), so there is nothing to" \
      "compare. See whether nvidia-smi finds a GPU, with driver 580 or later."
  fi
}

# can_run_natively SUBJECT PROGRAM gives the verdict if it cannot.
can_run_natively() {
  local listing name
  ((${#missing_libraries[@]})) || return 0
  listing=$(LD_LIBRARY_PATH=$library_path LD_TRACE_LOADED_OBJECTS=1 "$2" 2>&1)
  for name in "${!missing_libraries[@]}"; do
    [[ $listing == *"$name => not found"* ]] || continue
    verdict "LEFT OUT" "$1" "it needs ${missing_libraries[$name]}. Add its folder to LD_LIBRARY_PATH."
    return 1
  done
}

# These two replace the shell, so they are for "start" and "run".
with_libraries() {
  LD_LIBRARY_PATH=$library_path CMOCKA_MESSAGE_OUTPUT=stdout exec "$@"
}

natively() {
  library_path+=$native_extras
  CUDA_CACHE_PATH=${CUDA_CACHE_PATH:-$SCRATCH/compute-cache} with_libraries "$@"
}
