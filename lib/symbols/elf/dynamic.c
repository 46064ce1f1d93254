/* Files that have only what the loader needs: stripped of section headers, or read back from the
 * memory of a process. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "symbols/elf/internal.h"

enum {
    LOADED_SIZE_MAX = 64 << 20,
    HEADERS_SIZE = 4096,
    DYNAMIC_SIZE_MAX = 64 << 10,
    HASH_TABLE_SIZE_MAX = 8 << 20,
};

static u64 dynamic_value(struct elffile *file, u64 tag)
{
    GElf_Phdr segment;
    if (!segment_of_type(file, PT_DYNAMIC, &segment))
        return 0;
    struct window entries = elffile_window_at(file, segment.p_vaddr, segment.p_filesz, 0);
    struct cursor in = window_at(&entries, 0, DYNAMIC_SIZE_MAX);
    u64 found, value;
    do {
        found = take_address(file, &in);
        value = take_address(file, &in);
    } while (found != DT_NULL && found != tag);
    window_release(&entries);
    return found == tag ? value : 0;
}

/* glibc's loader relocates these addresses in place, and musl's does not. */
static u64 dynamic_address(struct elffile *file, u64 tag)
{
    u64 address = dynamic_value(file, tag);
    return address >= file->load_bias ? address - file->load_bias : address;
}

static struct window table_at(struct elffile *file, u64 tag, u64 size, size_t stride)
{
    u64 address = dynamic_address(file, tag);
    return address ? elffile_window_at(file, address, size, stride) : (struct window){0};
}

static u32 word_at(struct window *table, u64 index)
{
    struct cursor in = window_at(table, index * sizeof(u32), sizeof(u32));
    return cursor_u32(&in);
}

/* In GNU's hash table, the last chain ends with the symbols. */
static u64 count_by_gnu_hash(struct window *table, u64 filter_words)
{
    u64 words = table->size / sizeof(u32), count = 0;
    u64 buckets = word_at(table, 0), first = word_at(table, 1);
    u64 at = 4 + word_at(table, 2) * filter_words;
    for (u64 end = MIN(at + buckets, words); at < end; at++) {
        u32 start = word_at(table, at);
        count = MAX(count, start);
    }
    if (count < first)
        return 0;
    for (at += count - first; at < words; at++, count++)
        if (word_at(table, at) & 1)
            return count + 1;
    return 0;
}

/* Only a hash table tells how many symbols there are. */
static u64 count_symbols(struct elffile *file)
{
    struct window plain = table_at(file, DT_HASH, 2 * sizeof(u32), 0);
    struct window gnu = table_at(file, DT_GNU_HASH, HASH_TABLE_SIZE_MAX, WINDOW_IN_SEQUENCE);
    u64 count = word_at(&plain, 1);
    if (!count)
        count = count_by_gnu_hash(&gnu, file->layout.is_64_bit ? 2 : 1);
    window_release(&plain);
    window_release(&gnu);
    return count;
}

bool symbols_of_segment(struct elffile *file, struct elf_symbols *symbols)
{
    size_t size = symbol_entry_size(&file->layout);
    *symbols = (struct elf_symbols){
        .file = file,
        .entries = table_at(file, DT_SYMTAB, count_symbols(file) * size, WINDOW_IN_SEQUENCE),
        .strings = table_at(file, DT_STRTAB, dynamic_value(file, DT_STRSZ), WINDOW_SCATTERED),
    };
    symbols->count = symbols->entries.size / size;
    return symbols->count;
}

static bool holds(const struct elf_segment *segment, struct elffile *headers, u32 type)
{
    GElf_Phdr inner;
    return segment_of_type(headers, type, &inner) &&
           inner.p_vaddr - segment->address < segment->file_size;
}

static bool copy_segments(struct elffile *headers, int memory, u64 bias, int out)
{
    u64 total = 0;
    u8 piece[WINDOW_IN_SEQUENCE];
    for (size_t i = 0; i < headers->layout.segment_count; i++) {
        const struct elf_segment *segment = &headers->layout.segments[i];
        struct elf_segment part = *segment;
        GElf_Phdr dynamic;
        /* Code is of no use here, and the process's data is its own. */
        if (holds(segment, headers, PT_DYNAMIC) && (segment->flags & PF_W) &&
            segment_of_type(headers, PT_DYNAMIC, &dynamic))
            part = (struct elf_segment){dynamic.p_vaddr, dynamic.p_offset, dynamic.p_filesz, 0, 0};
        else if (segment->offset && !holds(segment, headers, PT_GNU_EH_FRAME))
            continue;
        if (part.file_size > LOADED_SIZE_MAX - total || part.offset > SECTION_SIZE_MAX)
            return false;
        total += part.file_size;
        for (u64 done = 0; done < part.file_size; done += sizeof piece) {
            size_t size = MIN(part.file_size - done, sizeof piece);
            if (pread_all(memory, piece, size, bias + part.address + done) < 0 ||
                pwrite(out, piece, size, (off_t)(part.offset + done)) < 0)
                return false;
        }
    }
    return true;
}

/* Section headers are not loaded, so the copy must not claim any. */
static void forget_sections(u8 *header)
{
    bool wide = header[EI_CLASS] == ELFCLASS64;
    memset(header + (wide ? offsetof(Elf64_Ehdr, e_shoff) : offsetof(Elf32_Ehdr, e_shoff)), 0,
           wide ? 8 : 4);
    memset(header + (wide ? offsetof(Elf64_Ehdr, e_shnum) : offsetof(Elf32_Ehdr, e_shnum)), 0, 4);
}

struct elffile *elffile_from_process(int memory, u64 start)
{
    u8 front[HEADERS_SIZE];
    if (pread_all(memory, front, sizeof front, start) < 0)
        return NULL;
    forget_sections(front);
    struct elffile *headers = elffile_from_memory(front, sizeof front), *file = NULL;
    if (headers && headers->layout.segment_count && !headers->layout.segments[0].offset) {
        u64 bias = start - headers->layout.segments[0].address;
        int out = memfd_create("loaded", MFD_CLOEXEC);
        if (out >= 0 && copy_segments(headers, memory, bias, out) &&
            pwrite(out, front, sizeof(Elf64_Ehdr), 0) > 0)
            file = elffile_open(dup(out));
        if (out >= 0)
            close(out);
        if (file)
            file->load_bias = bias;
    }
    elffile_close(headers);
    return file;
}
