#!/bin/sh
# How long Chromium takes to open and paint a page of 100,000 distinct stacks.
# shellcheck source=tests/bench/common.sh
. "${0%/*}/common.sh"

export TMPDIR="$BENCH"
node "$ROOT/tests/viewer/scenes.js" wide
jitmapmerge --jit 5000001=wide.dump wide.raw >wide.data
stackfmt --output wide.html wide.data
for _ in $(seq "$RUNS"); do node "$ROOT/tests/viewer/page.js" time wide.html; done >times.txt
ms=$(median <times.txt)
row "opening $(stackfmt --format folded wide.data | wc -l) stacks in Chromium" "$ms ms" - \
    "$(ratio "$(wc -c <wide.html)" 1000000) MB" 'under 2 s'
