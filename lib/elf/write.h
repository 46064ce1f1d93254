/* Writes the small ELF files of the store. Each returns 0 or a negative errno. */
#pragma once

#include "elf/elffile.h"

/* Segments, a build-id and symbols, with no code: enough for perf to name addresses. */
int elf_write_symbols(int fd, const struct elf_layout *layout, const struct build_id *id,
                      const struct symtab *table, enum elf_grade grade);

/* The same for JIT code: a symbol's `start` is the `pgoff` of the mapping that shows it. Give each
 * version of a method a range of its own, in rising order. Names are kept as logged. */
int elf_write_jit(int fd, const struct build_id *id, const struct symtab *table);

/* What a stack walker needs of `file`: its segments, .eh_frame, .eh_frame_hdr and .debug_frame at
 * their own addresses, the extents of its code sections and Go's line table, and its dynamic
 * symbols.
 * `debug` (or NULL) is its separate debug file, a second source of .debug_frame. */
int elf_write_unwind(int fd, struct elffile *file, struct elffile *debug,
                     const struct build_id *id);
