#!/bin/sh
# usage: python.seed.sh FOLDER
# Each version of Python as it was made, and with a word and a byte changed before it is learnt.
set -eu

for kind in 0 1 2 3 4 5 6 7; do
    printf %b "\\000$kind" >"$1/whole-$kind"
    printf %b "\\020$kind" '\0001\0020\0016\0100\0017' '\0000\0300\0017\0135\0303' >"$1/changed-$kind"
done
