#!/bin/sh
set -e
shared_files='@SHARED_FILES@'

if [ "$1" = remove ] || [ "$1" = abort-install ] || [ "$1" = disappear ]; then
  for file in $shared_files; do
    dpkg-divert --quiet --package vgpu-host --remove --rename "$file"
  done
fi

if [ "$1" = purge ] && [ -d "$DPKG_ROOT/var/lib/vgpu" ]; then
  echo "The tenants and their keys are still in /var/lib/vgpu."
fi
