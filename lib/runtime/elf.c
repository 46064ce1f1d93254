#include "runtime/elf.h"

#include "runtime/runtime.h"
#include "symbols/elf/elffile.h"

void runtime_add_elf_readers(void)
{
    RUNTIME_EACH(runtime)
    {
        if (runtime->elf)
            elffile_add_reader(runtime->elf);
    }
}
