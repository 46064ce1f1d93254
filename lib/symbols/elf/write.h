/* Writes the small ELF files of the store. Each finishes its output, and returns 0 or a negative
 * errno. */
#pragma once

#include "symbols/elf/elffile.h"
#include "symbols/io/output.h"

struct functions;

/* Segments, a build-id and symbols, with no code: enough for perf to name addresses. Functions of
 * under `least_size` bytes are left out. */
int elf_write_symbols(struct output *out, const struct elf_layout *layout,
                      const struct build_id *id, struct functions *functions, enum elf_grade grade,
                      u64 least_size);

/* The same for JIT code: a symbol's `start` is the `pgoff` of the mapping that shows it. Give each
 * version of a method a range of its own, in rising order. Names are kept as logged. */
int elf_write_jit(int fd, const struct build_id *id, const struct symtab *table);

/* What a stack walker needs of `file`: its segments, .eh_frame, .eh_frame_hdr and .debug_frame at
 * their own addresses, and the extents of its code sections.
 * `debug` (or NULL) is its separate debug file, a second source of .debug_frame. Of code that
 * has no rows it keeps at most `code_max` bytes. */
int elf_write_unwind(struct output *out, struct elffile *file, struct elffile *debug,
                     const struct build_id *id, u64 code_max);
