#!/bin/sh
set -e
unit=@UNIT@
tree=@TREE@

[ "$1" = remove ] || exit 0

# No service may be left to preload libraries that have gone.
if grep -qsF "	$tree/lib/vgpu/guest/" "$DPKG_ROOT/etc/vgpu-installed"; then
  "$DPKG_ROOT$tree/bin/vgpu" uninstall --root "$DPKG_ROOT/" ||
    echo 'Delete by hand what /etc/vgpu-installed lists, and then that file.' >&2
fi

if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
  deb-systemd-invoke stop $unit >/dev/null || true
fi
