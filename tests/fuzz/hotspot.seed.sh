#!/bin/sh
# usage: hotspot.seed.sh FOLDER
# Each kind of JVM as it was made, and with a word, a byte and a register changed.
set -eu

for kind in 0 1 2 3 4 5 6 7; do
    printf %b "\\000$kind" >"$1/whole-$kind"
    printf %b "\\000$kind" '\0001\0020\0040\0100\0041' '\0000\0300\0041\0135\0303' \
        '\0002\0000\0000\0020\0042' >"$1/changed-$kind"
done
printf '\030\000\100\000\000\000\000' >"$1/tables"
