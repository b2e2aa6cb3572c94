#!/bin/sh
set -e
shared_files='@SHARED_FILES@'

# Each package is whole by itself. Where both have a file, vgpu-guest's moves aside.
if [ "$1" = install ] || [ "$1" = upgrade ]; then
  for file in $shared_files; do
    dpkg-divert --quiet --package vgpu-host --add --rename \
      --divert "${file%vgpu*}vgpu-guest${file##*vgpu}" "$file"
  done
fi
