#include "symbols/cfi/source.h"

#include <stdlib.h>

#include "symbols/elf/frames.h"
#include "symbols/io/sorted.h"

enum {
    ENTRY_SIZE_MAX = 1 << 20,
    INDEX_HEADER_SIZE = 12,
    INDEX_ENTRY_SIZE = 8,
};

/* The first bytes of an index: version 1, and the encodings that every linker uses. */
#define USUAL_INDEX "\x01\x1b\x03\x3b"

/* The front of an ELF file of one section. */
struct wrapper {
    Elf64_Ehdr header;
    Elf64_Shdr sections[3];
    char names[24];
};

struct cfi_source {
    const struct cfi_arch *arch;
    struct buf image; /* a wrapper, then the entries */
    Elf *elf;
    Dwarf *dwarf; /* for .debug_frame */
    Dwarf_CFI *cfi;

    struct elf_frames frames;
    struct sorted_array index; /* empty if `image` has every entry */
    u64 entry_address;         /* of the one that it has */
};

static void drop_image(struct cfi_source *source)
{
    if (source->cfi && !source->dwarf)
        dwarf_cfi_end(source->cfi);
    dwarf_end(source->dwarf);
    elf_end(source->elf);
    source->cfi = NULL;
    source->dwarf = NULL;
    source->elf = NULL;
    source->image.size = 0;
    buf_zeros(&source->image, sizeof(struct wrapper));
}

/* Opens the entries that have been added to the image, as standing at `address`. */
static void open_image(struct cfi_source *source, u64 address, bool is_debug_frame)
{
    struct wrapper wrapper = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
                               EV_CURRENT},
                   .e_type = ET_DYN,
                   .e_machine = source->arch->machine,
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(struct wrapper, sections),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .sections = {[1] = {.sh_type = SHT_STRTAB,
                            .sh_offset = offsetof(struct wrapper, names),
                            .sh_size = sizeof wrapper.names},
                     [2] = {.sh_name = is_debug_frame ? sizeof "\0.eh_frame" : 1,
                            .sh_type = SHT_PROGBITS,
                            .sh_addr = address,
                            .sh_offset = sizeof wrapper,
                            .sh_size = source->image.size - sizeof wrapper}},
        .names = "\0.eh_frame\0.debug_frame",
    };
    memcpy(source->image.data, &wrapper, sizeof wrapper);
    buf_zeros(&source->image, 16); /* libdw reads a little past an entry that is cut short */
    elf_version(EV_CURRENT);
    source->elf = elf_memory((char *)source->image.data, source->image.size);
    if (source->elf && !is_debug_frame)
        source->cfi = dwarf_getcfi_elf(source->elf);
    else if (source->elf && (source->dwarf = dwarf_begin_elf(source->elf, DWARF_C_READ, NULL)))
        source->cfi = dwarf_getcfi(source->dwarf);
}

static struct cfi_source *new_source(const struct cfi_arch *arch)
{
    struct cfi_source *source = xcalloc(1, sizeof *source);
    source->arch = arch;
    drop_image(source);
    return source;
}

struct cfi_source *cfi_source_of_bytes(const struct cfi_arch *arch, const void *data, size_t size,
                                       u64 address)
{
    struct cfi_source *source = new_source(arch);
    buf_add(&source->image, data, size);
    open_image(source, address, false);
    return source;
}

static void open_whole(struct cfi_source *source, const struct window *section, u64 address,
                       bool is_debug_frame)
{
    u8 *room = buf_extend(&source->image, section->size);
    if (contents_read(section->contents, room, section->size, section->start))
        open_image(source, address, is_debug_frame);
}

struct cfi_source *cfi_source_debug_frame(const struct cfi_arch *arch, struct elffile *file)
{
    struct elf_section unpacked;
    struct window plain = elffile_window(file, ".debug_frame", 0);
    if (!plain.size && !elffile_section(file, ".debug_frame", &unpacked))
        return NULL;
    struct cfi_source *source = new_source(arch);
    if (plain.size) {
        open_whole(source, &plain, 0, true);
    } else {
        buf_add(&source->image, unpacked.data, unpacked.size);
        open_image(source, 0, true);
    }
    return source;
}

static u64 take_indexed_address(const struct cfi_source *source, struct cursor *in)
{
    return source->frames.index_address + (u64)(s64)(s32)cursor_u32(in);
}

static u64 function_of(const void *source, struct cursor entry)
{
    return take_indexed_address(source, &entry);
}

struct cfi_source *cfi_source_eh_frame(const struct cfi_arch *arch, struct elffile *file)
{
    struct elf_frames frames = elffile_frames(file, WINDOW_SCATTERED);
    if (!frames.entries.size)
        return NULL;
    struct cfi_source *source = new_source(arch);
    struct cursor in = window_at(&frames.index, 0, INDEX_HEADER_SIZE);
    const void *encodings = cursor_take(&in, strlen(USUAL_INDEX));
    cursor_u32(&in);
    u64 size = (u64)cursor_u32(&in) * INDEX_ENTRY_SIZE;
    if (!in.bad && memcmp(encodings, USUAL_INDEX, strlen(USUAL_INDEX)) == 0 && size &&
        size <= frames.index.size - INDEX_HEADER_SIZE)
        source->index = (struct sorted_array){
            .entries =
                window_of(frames.index.contents, frames.index.start + INDEX_HEADER_SIZE, size, 0),
            .entry_size = INDEX_ENTRY_SIZE,
            .key_of = function_of,
            .context = source,
        };
    else
        open_whole(source, &frames.entries, frames.entries_address, false);
    window_release(&frames.index);
    source->frames = frames;
    return source;
}

/* Appends the entry at that offset in the section to the image. */
static bool add_entry(struct cfi_source *source, u64 offset)
{
    struct cursor in = window_at(&source->frames.entries, offset, sizeof(u32));
    u64 size = sizeof(u32) + (u64)cursor_u32(&in);
    if (size < 2 * sizeof(u32) || size > ENTRY_SIZE_MAX)
        return false;
    in = window_at(&source->frames.entries, offset, size);
    const void *entry = cursor_take(&in, size);
    if (entry)
        buf_add(&source->image, entry, size);
    return entry;
}

/* A function's entry keeps its address, which its own addresses are relative to, and the common
 * entry that it points back to is moved right before it. */
static void open_function(struct cfi_source *source, u64 address)
{
    u64 offset = address - source->frames.entries_address;
    struct cursor in = window_at(&source->frames.entries, offset, 2 * sizeof(u32));
    cursor_u32(&in);
    u64 common = offset + sizeof(u32) - cursor_u32(&in);
    drop_image(source);
    source->entry_address = address;
    if (in.bad || !add_entry(source, common))
        return;
    size_t place = source->image.size;
    u32 common_size = (u32)(place - sizeof(struct wrapper)), distance = common_size + sizeof(u32);
    if (!add_entry(source, offset))
        return;
    memcpy(source->image.data + place + sizeof(u32), &distance, sizeof distance);
    buf_u32(&source->image, 0);
    open_image(source, address - common_size, false);
}

Dwarf_CFI *cfi_source_at(struct cfi_source *source, u64 address)
{
    if (!source || !source->index.entries.size)
        return source ? source->cfi : NULL;
    struct cursor in = sorted_find(&source->index, address);
    cursor_u32(&in);
    u64 entry = take_indexed_address(source, &in);
    if (in.bad)
        return NULL;
    if (entry != source->entry_address)
        open_function(source, entry);
    return source->cfi;
}

u64 cfi_source_function_before(struct cfi_source *source, u64 address)
{
    if (!source || !source->index.entries.size)
        return 0;
    struct cursor in = sorted_find(&source->index, address);
    u64 start = take_indexed_address(source, &in);
    return in.bad ? 0 : start;
}

void cfi_source_close(struct cfi_source *source)
{
    if (!source)
        return;
    drop_image(source);
    buf_free(&source->image);
    sorted_free(&source->index);
    window_release(&source->frames.entries);
    free(source);
}
