/* Assembles an .eh_frame for one function, for the tests of call frame information. */
#pragma once

#include <dwarf.h>
#include <elf.h>

#include "base/buf.h"
#include "symbols/cfi/table.h"

enum {
    FUNCTION_START = 0x1000,
    FUNCTION_SIZE = 0x100,
};

static inline void eh_frame_add_entry(struct buf *out, struct buf *entry)
{
    buf_align(entry, 4); /* with DW_CFA_nop */
    buf_u32(out, (u32)entry->size);
    buf_add(out, entry->data, entry->size);
    buf_free(entry);
}

/* The function begins as a call leaves it. `program` holds its DW_CFA_ instructions. */
static inline struct cfi_table *table_of_program(const struct cfi_arch *arch, const void *program,
                                                 size_t size)
{
    static const u8 x86_64[] = {1, 0, 1, 0x78, 16, DW_CFA_def_cfa, 7, 8, DW_CFA_offset | 16, 1};
    static const u8 arm64[] = {1, 0, 1, 0x78, 30, DW_CFA_def_cfa, 31, 0};
    bool is_x86 = arch->machine == EM_X86_64;
    struct buf section = {0}, entry = {0};
    buf_u32(&entry, 0);
    buf_add(&entry, is_x86 ? x86_64 : arm64, is_x86 ? sizeof x86_64 : sizeof arm64);
    eh_frame_add_entry(&section, &entry);
    buf_u32(&entry, (u32)section.size + 4);
    buf_u64(&entry, FUNCTION_START);
    buf_u64(&entry, FUNCTION_SIZE);
    buf_add(&entry, program, size);
    eh_frame_add_entry(&section, &entry);
    buf_u32(&section, 0);
    struct cfi_table *table = cfi_from_eh_frame(arch, section.data, section.size, 0);
    buf_free(&section);
    return table;
}
