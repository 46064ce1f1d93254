/* Hands call frame information to libdw, which reads it only from an ELF file. Of a section that
 * has an index it gets one function at a time, so that the rest stays on disk. Private to this
 * module. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/cfi/row.h"
#include "symbols/elf/elffile.h"

struct cfi_source;

/* Each is NULL where there is no such information. The file is borrowed, and the bytes are copied.
 */
struct cfi_source *cfi_source_eh_frame(const struct cfi_arch *arch, struct elffile *file);
struct cfi_source *cfi_source_debug_frame(const struct cfi_arch *arch, struct elffile *file);
struct cfi_source *cfi_source_of_bytes(const struct cfi_arch *arch, const void *data, size_t size,
                                       u64 address);
void cfi_source_close(struct cfi_source *source);

/* What describes the address, if anything does; valid until the next call. `source` may be NULL. */
Dwarf_CFI *cfi_source_at(struct cfi_source *source, u64 address);
/* Where the last indexed function up to that address begins, or 0. It may end before it. */
u64 cfi_source_function_before(struct cfi_source *source, u64 address);
