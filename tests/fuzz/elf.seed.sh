#!/bin/sh
# usage: elf.seed.sh FOLDER
# A small library in each form in which distributions ship symbols.
set -eu

cc -O2 -g -fno-asynchronous-unwind-tables -shared -fPIC -Wl,--build-id,-z,noseparate-code \
    -Wl,-z,max-page-size=4096 -o "$1/full" tests/workloads/hot.c
cc -O2 -s -shared -fPIC -Wl,--hash-style=sysv,--build-id=none,-z,noseparate-code \
    -Wl,-z,max-page-size=4096 -o "$1/stripped" tests/workloads/hot.c
cd "$1"
objcopy --compress-debug-sections=zlib full compressed
objcopy --only-keep-debug full debug
objcopy --strip-all --add-gnu-debuglink=debug full linked
objcopy --strip-debug debug mini
xz -f mini
objcopy --strip-all --add-section .gnu_debugdata=mini.xz full minidebuginfo
rm mini.xz
