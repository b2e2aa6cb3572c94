#!/usr/bin/env bash
# Installs what is missing for the named steps. A step is marked done only once it is complete, so
# it is always safe to run this again.
#
#   build    the compiler, the libraries, the generators' packages and NVIDIA's pinned CUDA toolkit
#   sanitize clang, with its sanitizers and libFuzzer
#   harness  the Python packages that tools/ needs
#   check    the linters and the test runner
#   vm       QEMU, and the tools that prepare a guest's kernel, module and disks
#   debian   what builds a guest that runs Debian itself
set -euo pipefail

scripts=$(dirname "$(readlink -f "$0")")
cache=${VGPU_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/vgpu}
venv=$cache/venv

# "a|b" means a if the distribution has it, and otherwise b.
python_packages=(ca-certificates python3 python3-venv)
# nvcc needs g++.
build_packages=(gcc g++ libc6-dev binutils cmake ninja-build 'pkgconf|pkg-config' libzstd-dev
  liblz4-dev libopenblas-dev libssl-dev libsqlite3-dev libjansson-dev libelf-dev libseccomp-dev
  libcmocka-dev libmicrohttpd-dev)
# Before Debian 12, the sanitizers' runtimes came with clang. llvm has their symbolizer.
sanitize_packages=(clang 'libclang-rt-dev|libclang-common-14-dev' llvm)
harness_packages=(zstd)
check_packages=('clang-tidy-14|clang-tidy' shellcheck iproute2)
vm_packages=(qemu-system-x86 e2fsprogs kmod make 'libelf1t64|libelf1' xz-utils zstd)
# For "make package".
build_packages+=(dpkg-dev zlib1g-dev)
# For tests/install. Podman and libvirt are only unpacked, as they bring services.
check_packages+=(crun conmon libdevmapper1.02.1 'libgpgme11t64|libgpgme11'
  'libsubid5|libsubid4|uidmap' libxml2-utils mandoc strace)
debian_packages=(mmdebstrap)

say() { printf 'setup: %s\n' "$*" >&2; }
die() { say "$@"; exit 1; }

is_installed() {
  local name
  for name in ${1//|/ }; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null) == installed* ]] && return
  done
  return 1
}

first_available() {
  local name
  for name in ${1//|/ }; do
    [[ -n $(apt-cache madison "$name") ]] && break
  done
  echo "$name"
}

apt_install() {
  local wanted missing=() names=() as_root=(env DEBIAN_FRONTEND=noninteractive)
  if ! command -v dpkg-query >/dev/null; then
    say "not Debian or Ubuntu, so assuming that the equivalents of these are installed: ${*##*|}"
    return
  fi
  for wanted in "$@"; do
    is_installed "$wanted" || missing+=("$wanted")
  done
  ((${#missing[@]})) || return 0

  local remedy="As root, run: apt-get update && apt-get install ${missing[*]##*|}"
  if (($(id -u) != 0)); then
    command -v sudo >/dev/null || die "packages are missing, and there is no sudo. $remedy"
    as_root=(sudo "${as_root[@]}")
  fi
  say "installing ${missing[*]##*|}"
  # One unreachable source fails the update, though the packages may well come from another.
  "${as_root[@]}" apt-get update || say "apt-get update failed; trying with the lists at hand"
  for wanted in "${missing[@]}"; do
    names+=("$(first_available "$wanted")")
  done
  # An interrupted run leaves packages half configured, and apt refuses to work until they are done.
  [[ -z $(dpkg --audit 2>/dev/null) ]] || "${as_root[@]}" dpkg --configure -a || true
  "${as_root[@]}" apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends \
    "${names[@]}" || die "apt-get failed. $remedy"
}

make_venv() {
  # The stamp holds the version because a venv breaks when its interpreter is upgraded or removed.
  local version
  version=$("$venv/bin/python" -V 2>/dev/null) || version=broken
  [[ $(cat "$venv/python.done" 2>/dev/null) == "$version" ]] && return
  python3 -c 'import sys; sys.exit(sys.version_info < (3, 10))' ||
    die "$(command -v python3) is $(python3 -V). Put Python 3.10 or later first on PATH."
  say "creating a Python environment in $venv"
  python3 -m venv --clear "$venv"
  "$venv/bin/python" -V >"$venv/python.done"
}

pip_install() {
  "$venv/bin/python" -m pip install --disable-pip-version-check --only-binary :all: "$@" >&2
}

venv_install() {
  local requirements=$scripts/$1-requirements.txt stamp=$venv/$1.done repair=()
  make_venv
  cmp -s "$requirements" "$stamp" && return
  say "installing the Python packages in $requirements"
  # pip takes a half-written package for a whole one.
  [[ -e $stamp.started ]] && repair=(--ignore-installed)
  touch "$stamp.started"
  pip_install "${repair[@]}" -r "$requirements"
  cp "$requirements" "$stamp"
  rm "$stamp.started"
}

has_cuda() {
  local name version
  while IFS='=' read -r name _ version; do
    [[ -d $cache/$1/${name//-/_}-$version.dist-info ]] || return 1
  done < <(grep '^[a-z]' "$scripts/$1-requirements.txt")
}

install_cuda() {
  has_cuda "$1" && return
  make_venv
  say "fetching NVIDIA's CUDA toolkit (about $2 MB) into $cache/$1"
  local staging=$cache/$1.partial
  rm -rf "$staging"
  mkdir -p "$staging/tmp"
  # /tmp may be a tmpfs that is too small to unpack cuBLAS in.
  TMPDIR=$staging/tmp pip_install --no-cache-dir --no-deps --target "$staging/new" \
    -r "$scripts/$1-requirements.txt"
  # cuDNN's wheel alone has a folder of its own.
  local nvidia=$staging/new/nvidia
  [[ ! -d $nvidia/cudnn ]] || cp -rl "$nvidia/cudnn/." "$nvidia/cu13"
  [[ ! -e $cache/$1 ]] || mv "$cache/$1" "$staging/old"
  mv "$staging/new" "$cache/$1"
  rm -rf "$staging"
}

(($#)) || die "usage: $0 build|sanitize|harness|check|vm|debian..."
packages=("${python_packages[@]}")
for step in "$@"; do
  case $step in
    build) packages+=("${build_packages[@]}") ;;
    sanitize) packages+=("${sanitize_packages[@]}") ;;
    harness) packages+=("${harness_packages[@]}") ;;
    check) packages+=("${check_packages[@]}") ;;
    vm) packages+=("${vm_packages[@]}") ;;
    debian) packages+=("${debian_packages[@]}") ;;
    *) die "unknown step '$step'. The steps are build, sanitize, harness, check, vm and debian." ;;
  esac
done

mkdir -p "$cache" || die "cannot create $cache. Set VGPU_CACHE to a folder that you can write to."
exec 9>"$cache/setup.lock"
flock -n 9 || { say "waiting for another set-up in $cache"; flock 9; }

apt_install "${packages[@]}"
for step in "$@"; do
  case $step in
    build) venv_install build; install_cuda cuda13 1600; install_cuda cuda12 45 ;;
    harness | check) venv_install "$step" ;;
  esac
done
