#!/bin/sh
# watch_races.sh BUILD PROGRAM runs an API test in a ThreadSanitizer build, and fails on any report,
# the worker's too. "vgpu run" would preload instrumented libraries into programs that are not.
set -eu
build=$1
state=$(mktemp -d)
# In a sandbox, the worker's reports would name no functions.
"$build/bin/vgpud" --state "$state" --listen "unix:$state/socket" --backend software \
  --sandbox-without all 2>"$state/log" &
daemon=$!
trap 'kill $daemon; wait; rm -rf "$state"' EXIT
until grep -qs "listening on" "$state/log"; do
  kill -0 $daemon || { cat "$state/log"; exit 1; }
  sleep 0.05
done

status=0
VGPU_SERVER=unix:$state/socket LD_LIBRARY_PATH=$build/lib/vgpu/guest "$2" || status=$?
cat "$state/log"
! grep -q ThreadSanitizer "$state/log" && exit $status
exit 1
