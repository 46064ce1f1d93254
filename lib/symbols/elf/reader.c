/* What runtimes read from their own binaries. */
#include "symbols/elf/internal.h"

enum {
    READERS_MAX = 16
};

static const struct elf_reader *readers[READERS_MAX + 1];

void elffile_add_reader(const struct elf_reader *reader)
{
    size_t i = 0;
    while (readers[i] && readers[i] != reader)
        i++;
    if (i < READERS_MAX)
        readers[i] = reader;
}

const struct elf_reader *const *elf_readers(void)
{
    return readers;
}
