/* An ELF file, as idinject and the namer read it: notes, debug links, compressed sections and
 * symbol tables. What is written to the store from it is read back. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "symbols/elf/demangle.h"
#include "symbols/elf/functions.h"
#include "symbols/elf/write.h"

enum {
    CODE_MAX = 1 << 16,
    NAMES_DEMANGLED = 32,
};

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static void read_names(struct elffile *file)
{
    struct symtab table = {0};
    struct buf name = {0};
    elffile_symbols(file, &table);
    symtab_finish(&table);
    for (size_t i = 0; i < table.count; i++) {
        const struct symtab_entry *entry = &table.entries[i];
        if (i && entry->start < entry[-1].start)
            abort();
        symtab_find(&table, entry->start);
        if (i < NAMES_DEMANGLED)
            demangle(&name, symtab_name(&table, entry));
    }
    elffile_function(file, "main");
    buf_free(&name);
    symtab_free(&table);
}

static void read_sections(struct elffile *file)
{
    struct elf_section section;
    u32 crc;
    const char *link = elffile_debuglink(file, &crc);
    if (link && strlen(link))
        elffile_crc(file);
    elffile_section(file, ".debug_frame", &section);
    elffile_grade(file);
    elffile_has_code(file);
}

static void write_parts(struct elffile *file)
{
    struct build_id id = elffile_identity(file);
    struct functions functions = {0};
    functions_gather(&functions, file);
    functions_follow_jumps(&functions, file);
    struct output symbols = {.fd = memfd_create("symbols", MFD_CLOEXEC)};
    elf_write_symbols(&symbols, elffile_layout(file), &id, &functions, ELF_COMPLETE, 0);
    functions_free(&functions);
    struct elffile *written = elffile_open(symbols.fd);
    if (written)
        read_names(written);
    elffile_close(written);

    struct output unwind = {.fd = memfd_create("unwind", MFD_CLOEXEC)};
    elf_write_unwind(&unwind, file, file, &id, CODE_MAX);
    close(unwind.fd);
}

/* Closes it. */
static void read_elf(struct elffile *file)
{
    if (!file)
        return;
    read_sections(file);
    read_names(file);
    write_parts(file);
    elffile_close(file);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    elf_notes_build_id(data, size, size % 2 ? 4 : 8);
    int fd = memfd_create("elf", MFD_CLOEXEC);
    write_all(fd, data, size);
    /* The same bytes stand for the memory of a process whose file is gone. */
    read_elf(elffile_from_process(fd, 0));
    read_elf(elffile_open(fd));
    return 0;
}
