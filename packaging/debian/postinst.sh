#!/bin/sh
set -e
unit=@UNIT@
tree=@TREE@

case "$1" in configure | abort-upgrade | abort-remove | abort-deconfigure) ;; *) exit 0 ;; esac

# The links and the services' drop-ins may be an older version's, which had fewer libraries.
if [ -z "$DPKG_ROOT" ] && grep -qsF "	$tree/lib/vgpu/guest/" /etc/vgpu-installed; then
  sed -n 's,^drop-in	.*/\([^/]*\)\.d/.*,\1,p' /etc/vgpu-installed | while read -r service; do
    "$tree/bin/vgpu" install --service "$service" >/dev/null || true
  done
  if grep -q '^for-all	' /etc/vgpu-installed; then
    "$tree/bin/vgpu" install >/dev/null || true
  fi
fi

if command -v deb-systemd-helper >/dev/null; then
  if deb-systemd-helper --quiet was-enabled $unit; then
    deb-systemd-helper enable $unit >/dev/null || true
  else
    deb-systemd-helper update-state $unit >/dev/null || true
  fi
fi

# A restart would end every running CUDA program, so after an upgrade the operator picks the time.
if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
  if systemctl --quiet is-active $unit; then
    echo "The old version is still running. When it suits, run: systemctl restart $unit"
  else
    since=$(date +@%s)
    deb-systemd-invoke start $unit >/dev/null 2>&1 || true
    if [ "$(systemctl show --value --property Result $unit)" != success ]; then
      journalctl --sync || true
      echo "$unit has not started, and will keep trying. \"journalctl -u $unit\" says why:" >&2
      journalctl --unit $unit --since "$since" --output cat | grep -E '^vgpu(d| agent):' | tail -n 1 >&2
    fi
  fi
fi
