/* The call frame information of one binary, or of one piece of JIT code, read with libdw.
 * A table caches its rows and owns them until cfi_close. */
#pragma once

#include "symbols/cfi/row.h"

struct cfi_table;

/* NULL unless `fd` is an ELF file for x86-64 or arm64. It closes `fd`, which may be negative. */
struct cfi_table *cfi_open(int fd);
/* From a copy of .eh_frame bytes that were laid out to stand at `address`. May be NULL. */
struct cfi_table *cfi_from_eh_frame(const struct cfi_arch *arch, const void *data, size_t size,
                                    u64 address);
void cfi_close(struct cfi_table *table);

const struct cfi_arch *cfi_table_arch(const struct cfi_table *table);

/* The address that the binary was linked to have at this file offset. */
bool cfi_address_of(const struct cfi_table *table, u64 offset, u64 *address);

/* Never NULL. Also describes PLT stubs and the entry point, which linkers often leave bare. */
const struct cfi_row *cfi_row_at(struct cfi_table *table, u64 address);

/* For an address whose row is CFI_MISSING: a row worked out from the instructions, if the table has
 * them and they lead to a return. With `after_call`, `address` is the return address itself. */
const struct cfi_row *cfi_row_from_code(struct cfi_table *table, u64 address, bool after_call);
/* Gives it instructions beyond those that the store kept. The bytes are borrowed. */
void cfi_add_code(struct cfi_table *table, u64 address, const void *bytes, size_t size);

/* Where the function at that address begins, by the index of .eh_frame; or 0. */
u64 cfi_function_at(struct cfi_table *table, u64 address);
/* The address of a function that the binary defines, or 0. It reads every symbol. */
u64 cfi_function(const struct cfi_table *table, const char *name);
