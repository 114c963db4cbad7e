#!/usr/bin/env bash
# Prints the folder of the upstream charts' files, or nothing if there is none. That is $SLIPWAY_UPSTREAM_DIR,
# or else shared/upstream beside this checkout, its main worktree, or the folder that it was cloned from.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

# One that is named is not checked, so that a slip fails the tests instead of skipping them.
if [ -n "${SLIPWAY_UPSTREAM_DIR:-}" ]; then
  case $SLIPWAY_UPSTREAM_DIR in
    /*) echo "$SLIPWAY_UPSTREAM_DIR" ;;
    *) echo "$PWD/$SLIPWAY_UPSTREAM_DIR" ;;
  esac
  exit
fi

main=$(git rev-parse --git-common-dir 2>/dev/null)
origin=$(git config --get remote.origin.url 2>/dev/null)
for checkout in . "$main" "${origin#file://}"; do
  [ -n "$checkout" ] || continue
  [ "$checkout" != .git ] || continue
  dir=${checkout%/.git}/../shared/upstream
  if [ -d "$dir" ]; then
    cd -P "$dir" && pwd
    exit
  fi
done
