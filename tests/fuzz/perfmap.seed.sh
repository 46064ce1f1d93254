#!/bin/sh
# usage: perfmap.seed.sh FOLDER
# Lines as each runtime spells them, and the harmless variants.
set -eu

printf '%s\n' '0x7f12a0 4c int64 [Hot] Hot::hot_a(int64)[OptimizedTier1]' \
    '7f1300 20 stub<3> GenerateResolveStub' >"$1/dotnet"
printf '%s\n' '0x00007f2c 0x0000000000000188 long Hot.hot_a(long)' >"$1/java"
printf '%s\n' '18c4000 1f0 JS:*hot_a /app/hot.js:3:15' '7f00 b py::hot_b:/app/hot.py' >"$1/scripts"
printf '\357\273\2771000\t10\tname\r\n\r\n 10 no address\n2000 10 no newline' >"$1/variants"
