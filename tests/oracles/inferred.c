/* Holds the rows that are worked out from instructions to those that the compiler wrote.
 * Usage: inferred BINARY   Reads a line for each instruction: its address in hex, and 1 if it
 * follows a call or else 0. Prints "AGREE DIFFER NONE", and each difference on stderr. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "symbols/cfi/table.h"
#include "symbols/elf/elffile.h"

/* Where the return address is kept, from the frame address; 1 while it is in its register. */
static s32 link_offset(const struct cfi_arch *arch, const struct cfi_row *row)
{
    for (u32 i = 0; i < row->rule_count; i++)
        if (row->rules[i].target == arch->return_address)
            return row->rules[i].offset;
    return 1;
}

/* A frame can be described from either register, and only one of the two descriptions is known.
 * Until a saved link register is overwritten, it is in both places. */
static bool contradict(const struct cfi_arch *arch, const struct cfi_row *a,
                       const struct cfi_row *b)
{
    s32 links[] = {link_offset(arch, a), link_offset(arch, b)};
    return (a->cfa_register == b->cfa_register && a->cfa_offset != b->cfa_offset) ||
           (links[0] != links[1] && links[0] < 0 && links[1] < 0);
}

int main(int argc, char **argv)
{
    struct elffile *file = argc == 2 ? elffile_open(open(argv[1], O_RDONLY)) : NULL;
    struct cfi_table *table = file ? cfi_open(open(argv[1], O_RDONLY)) : NULL;
    struct elf_section text;
    if (!table || !elffile_section(file, ".text", &text))
        return 2;
    cfi_add_code(table, text.address, text.data, text.size);

    unsigned agree = 0, differ = 0, none = 0;
    for (char line[64], *rest; fgets(line, sizeof line, stdin);) {
        u64 address = strtoull(line, &rest, 16);
        bool after_call = strchr(rest, '1');
        const struct cfi_row *written = cfi_row_at(table, address - after_call);
        if (written->kind != CFI_CALL || written->cfa_expression)
            continue;
        const struct cfi_row *inferred = cfi_row_from_code(table, address, after_call);
        if (inferred->kind != CFI_CALL) {
            none++;
        } else if (contradict(cfi_table_arch(table), written, inferred)) {
            differ++;
            fprintf(stderr, "%" PRIx64 ": register %d + %d, not %d\n", address,
                    written->cfa_register, written->cfa_offset, inferred->cfa_offset);
        } else {
            agree++;
        }
    }
    printf("%u %u %u\n", agree, differ, none);
    return 0;
}
