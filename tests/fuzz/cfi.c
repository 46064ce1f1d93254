/* Call frame information. The first byte says what the rest is: an expression, a function's
 * instructions, an .eh_frame or an ELF file. Rows are decoded, and stepped through on a stack. */
#include <sys/mman.h>

#include "../unit/eh_frame.h"
#include "base/file.h"

enum {
    STACK_BASE = 0x7000,
    STACK_WORDS = 64,
    EXPRESSION_MAX = 127,
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);
const char *__asan_default_options(void);

/* libdw allocates by the register numbers that it reads; stackwalk too makes that fail. */
const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1:max_allocation_size_mb=32";
}

static struct cfi_table *table_of_expression(const struct cfi_arch *arch, const u8 *data, u8 size)
{
    const u8 uses[][3] = {
        {DW_CFA_advance_loc | 8, DW_CFA_expression, arch->return_address},
        {DW_CFA_advance_loc | 8, DW_CFA_val_expression, arch->fp},
        {DW_CFA_advance_loc | 8, DW_CFA_nop, DW_CFA_def_cfa_expression},
    };
    struct buf program = {0};
    for (size_t i = 0; i < COUNT_OF(uses); i++) {
        buf_add(&program, uses[i], sizeof uses[i]);
        buf_u8(&program, size);
        buf_add(&program, data, size);
    }
    struct cfi_table *table = table_of_program(arch, program.data, program.size);
    buf_free(&program);
    return table;
}

static struct cfi_table *table_of_file(const u8 *data, size_t size)
{
    int fd = memfd_create("elf", MFD_CLOEXEC);
    write_all(fd, data, size);
    return cfi_open(fd);
}

static void step(const struct cfi_arch *arch, const struct cfi_row *row)
{
    u64 words[STACK_WORDS];
    struct cfi_frame frame = {0};
    for (unsigned i = 0; i < STACK_WORDS; i++)
        words[i] = STACK_BASE + (i * 37 % STACK_WORDS) * sizeof(u64);
    for (unsigned i = 1; i < arch->register_count; i++)
        cfi_set(&frame, i, words[i]);
    struct cfi_stack stack = {STACK_BASE, (const u8 *)words, sizeof words};
    for (int depth = 0; depth < 3 && (row->kind == CFI_CALL || row->kind == CFI_SIGNAL); depth++)
        cfi_step(arch, row, &stack, &frame);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    if (!size--)
        return 0;
    u8 kind = *data++;
    const struct cfi_arch *arch = kind & 4 ? &cfi_arm64 : &cfi_x86_64;
    struct cfi_table *table = kind % 4 == 0
                                  ? table_of_expression(arch, data, MIN(size, EXPRESSION_MAX))
                              : kind % 4 == 1 ? table_of_program(arch, data, size)
                              : kind % 4 == 2 ? cfi_from_eh_frame(arch, data, size, FUNCTION_START)
                                              : table_of_file(data, size);
    for (u64 offset = 0; table && offset < FUNCTION_SIZE; offset += 8 + offset / 2) {
        u64 address = FUNCTION_START + offset;
        cfi_address_of(table, address, &address);
        step(cfi_table_arch(table), cfi_row_at(table, address));
    }
    cfi_close(table);
    return 0;
}
