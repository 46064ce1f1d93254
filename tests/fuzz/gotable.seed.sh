#!/bin/sh
# usage: gotable.seed.sh FOLDER
# A real table is too large to mutate, so these are of two functions, in each release's layout: bare,
# and in each of the sections where a linker may put one.
set -eu

cd "$1"
cat >table.s <<'END'
    .section SECTION, "aw"
table:
    .long MAGIC
    .byte 0, 0, 1, 8
    .quad 2, 0
#if MAGIC == 0xfffffffa
#define FIELD .quad
#else
#define FIELD .long
    .quad 0x401000
#endif
    .quad names - table, 0, 0, programs - table, index - table
names:
    .asciz "main.main"
second:
    .asciz "runtime.systemstack"
programs:
    .byte 0, 2, 4, 48, 40, 47, 20, 0
index:
    FIELD 0, one - index, 64, two - index, 128
one:
    FIELD 0
    .long 0, 0, 0, 1, 0, 0, 0, 0, 0, 0
two:
    FIELD 64
    .long second - names, 0, 0, 1, 0, 0, 0, 0, 0x200, 0x200
    .section .go.buildinfo, "a"
    .byte 0
END
for magic in fffffffa fffffff0 fffffff1; do
    for section in .data.rel.ro .data.rel.ro.gopclntab .gopclntab; do
        cc -c -x assembler-with-cpp -DMAGIC="0x$magic" -DSECTION="$section" -o "$magic$section" table.s
    done
    objcopy -O binary --only-section=.gopclntab "$magic.gopclntab" "$magic"
done
rm table.s
printf '\000\020\100\000\000\000\000\000\001\000\100\006\002\004\060\050\057\024' >kept
