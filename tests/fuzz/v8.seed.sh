#!/bin/sh
# usage: v8.seed.sh FOLDER
# Each kind of heap as it was made, and with a word, a byte and the leaf's address changed.
set -eu

for kind in 00 01 02 03 04 05 06 07 14 15 24; do
    printf %b "\\00$kind" >"$1/whole-$kind"
    printf %b "\\00$kind" '\0004\0100\0007\0100\0010' '\0000\0060\0040\0135\0303' \
        '\0005\0000\0000\0062\0040' >"$1/changed-$kind"
done
