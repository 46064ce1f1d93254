#!/bin/sh
# usage: run.sh NAME SECONDS FOLDER
# Seeds FOLDER from our own files, and fuzzes. An input that fails is left beside FOLDER.
set -eu

root=$(cd "${0%/*}/../.." && pwd)
mkdir -p "$3"
corpus=$(cd "$3" && pwd)
(cd "$root" && PATH=$root/bin:$PATH sh "tests/fuzz/$1.seed.sh" "$corpus")
[ -n "$(ls "$corpus")" ] || { echo "fuzz: $1 has no seeds" >&2 && exit 1; }

# The types alone of a flight recording take 100 KB.
[ "$1" = flight ] && longest=163840 || longest=65536
status=0
"$root/build/fuzzing/fuzz/$1" -max_total_time="$2" -seed="${FUZZ_SEED:-0}" -timeout=25 -max_len="$longest" -close_fd_mask=3 \
    -artifact_prefix="$corpus-" "$corpus" 2>"$corpus.log" || status=$?
if [ "$status" = 0 ]; then
    echo "fuzz: $1: $(grep '^Done' "$corpus.log")"
else
    tail -n 60 "$corpus.log" >&2
fi
exit "$status"
