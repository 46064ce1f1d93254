#include "symbols/cfi/table.h"

#include <stdlib.h>

#include "base/map.h"
#include "symbols/cfi/decode.h"
#include "symbols/cfi/infer.h"
#include "symbols/cfi/source.h"
#include "symbols/elf/bare.h"

enum {
    ENTRY_CODE_SIZE = 64, /* _start, up to its last call */
    CACHED_ROWS_MAX = 4000,
};

/* The first is the one whose stubs push on their way to the resolver. */
static const char *const plt_names[] = {".plt", ".plt.sec", ".plt.got"};

struct cfi_table {
    const struct cfi_arch *arch;
    struct elffile *file;
    struct cfi_source *eh_frame;
    struct cfi_source *debug_frame;
    bool tried_debug_frame;
    bool read_bare_code;
    u64 entry;
    struct elf_section plts[COUNT_OF(plt_names)];
    struct ivmap bare_code;
    struct map row_by_address;
    struct map inferred[2]; /* for interrupted code, and for return addresses */
    struct intern pool;
};

struct cfi_table *cfi_open(int fd)
{
    struct elffile *file = elffile_open(fd);
    const struct elf_layout *layout = file ? elffile_layout(file) : NULL;
    if (!layout || !layout->is_64_bit ||
        (layout->machine != EM_X86_64 && layout->machine != EM_AARCH64)) {
        elffile_close(file);
        return NULL;
    }
    struct cfi_table *table = xcalloc(1, sizeof *table);
    table->file = file;
    table->arch = layout->machine == EM_X86_64 ? &cfi_x86_64 : &cfi_arm64;
    table->entry = layout->entry;
    for (size_t i = 0; i < COUNT_OF(plt_names); i++)
        elffile_extent(file, plt_names[i], &table->plts[i]);
    table->eh_frame = cfi_source_eh_frame(table->arch, file);
    elffile_spare_descriptor(file);
    return table;
}

struct cfi_table *cfi_from_eh_frame(const struct cfi_arch *arch, const void *data, size_t size,
                                    u64 address)
{
    struct cfi_table *table = xcalloc(1, sizeof *table);
    table->arch = arch;
    table->eh_frame = cfi_source_of_bytes(arch, data, size, address);
    return table;
}

void cfi_close(struct cfi_table *table)
{
    if (!table)
        return;
    cfi_source_close(table->eh_frame);
    cfi_source_close(table->debug_frame);
    elffile_close(table->file);
    ivmap_free(&table->bare_code);
    map_free(&table->row_by_address);
    map_free(&table->inferred[false]);
    map_free(&table->inferred[true]);
    intern_free(&table->pool);
    free(table);
}

const struct cfi_arch *cfi_table_arch(const struct cfi_table *table)
{
    return table->arch;
}

bool cfi_address_of(const struct cfi_table *table, u64 offset, u64 *address)
{
    return table->file && elf_layout_address(elffile_layout(table->file), offset, address);
}

/* Opened at the first need, since it has no index and is read whole. */
static struct cfi_source *debug_frame(struct cfi_table *table)
{
    if (table->file && !table->tried_debug_frame)
        table->debug_frame = cfi_source_debug_frame(table->arch, table->file);
    table->tried_debug_frame = true;
    return table->debug_frame;
}

/* What a lazy stub has pushed at this offset. The section opens with the resolver's stub. */
static s32 lazy_stub_pushed(const struct cfi_arch *arch, u64 offset)
{
    if (arch->machine == EM_AARCH64)
        return offset > 0 && offset < 32 ? 16 : 0;
    if (offset < 16)
        return offset < 6 ? 8 : 16;
    return offset % 16 < 11 ? 0 : 8;
}

static const struct cfi_row *find_row(struct cfi_table *table, u64 address)
{
    const struct cfi_arch *arch = table->arch;
    const struct cfi_row *row =
        cfi_decode(arch, cfi_source_at(table->eh_frame, address), address, &table->pool);
    if (row->kind == CFI_MISSING)
        row = cfi_decode(arch, cfi_source_at(debug_frame(table), address), address, &table->pool);
    if (row->kind != CFI_MISSING)
        return row;
    for (size_t i = 0; i < COUNT_OF(plt_names); i++) {
        u64 offset = address - table->plts[i].address;
        if (offset < table->plts[i].size)
            return cfi_stub_row(arch, i ? 0 : lazy_stub_pushed(arch, offset), &table->pool);
    }
    if (table->entry && address - table->entry < ENTRY_CODE_SIZE)
        return cfi_bare_row(CFI_OUTERMOST, &table->pool);
    return row;
}

/* Rows are few, and stay in the pool. Addresses are many, so a full cache begins anew. */
static struct map_slot *cache_slot(struct map *cache, u64 address)
{
    if (cache->count >= CACHED_ROWS_MAX && !map_find(cache, address))
        map_free(cache);
    return map_put(cache, address);
}

const struct cfi_row *cfi_row_at(struct cfi_table *table, u64 address)
{
    struct map_slot *slot = cache_slot(&table->row_by_address, address);
    if (!slot->pointer)
        slot->pointer = (void *)find_row(table, address);
    return slot->pointer;
}

void cfi_add_code(struct cfi_table *table, u64 address, const void *bytes, size_t size)
{
    if (address + size > address)
        ivmap_put(&table->bare_code, (struct interval){address, address + size, 0, (void *)bytes});
}

static void read_bare_code(struct cfi_table *table)
{
    struct elf_section section;
    table->read_bare_code = true;
    if (!table->file || !elffile_section(table->file, BARE_CODE_SECTION, &section))
        return;
    for (struct cursor in = cursor_of(section.data, section.size); cursor_left(&in);) {
        u64 start = cursor_u64(&in);
        u64 size = cursor_u64(&in);
        const void *bytes = cursor_take(&in, size);
        if (bytes)
            cfi_add_code(table, start, bytes, size);
    }
}

const struct cfi_row *cfi_row_from_code(struct cfi_table *table, u64 address, bool after_call)
{
    if (!table->read_bare_code)
        read_bare_code(table);
    struct map_slot *slot = cache_slot(&table->inferred[after_call], address);
    if (!slot->pointer)
        slot->pointer =
            (void *)cfi_infer(table->arch, &table->bare_code, address, after_call, &table->pool);
    return slot->pointer;
}

u64 cfi_function(const struct cfi_table *table, const char *name)
{
    return table->file ? elffile_function(table->file, name) : 0;
}

u64 cfi_function_at(struct cfi_table *table, u64 address)
{
    Dwarf_CFI *cfi = cfi_source_at(table->eh_frame, address);
    Dwarf_Frame *frame;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0)
        return 0;
    free(frame);
    return cfi_source_function_before(table->eh_frame, address);
}
