/* Files that have only what the loader needs: stripped of section headers, or read back from the
 * memory of a process. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "elf/internal.h"

enum {
    LOADED_SIZE_MAX = 64 << 20,
    HEADERS_SIZE = 4096,
};

static u64 dynamic_value(struct elffile *file, s64 tag)
{
    GElf_Phdr segment;
    GElf_Dyn entry;
    if (!segment_of_type(file, PT_DYNAMIC, &segment))
        return 0;
    Elf_Data *data = data_at_address(file, segment.p_vaddr, segment.p_filesz, ELF_T_DYN);
    for (int i = 0; data && gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

/* glibc's loader relocates these addresses in place, and musl's does not. */
static u64 dynamic_address(struct elffile *file, s64 tag)
{
    u64 address = dynamic_value(file, tag);
    return address >= file->load_bias ? address - file->load_bias : address;
}

static struct cursor bytes_at(struct elffile *file, u64 address, u64 size)
{
    Elf_Data *data = address ? data_at_address(file, address, size, ELF_T_BYTE) : NULL;
    return data ? cursor_of(data->d_buf, data->d_size) : cursor_of(NULL, 0);
}

/* Only a hash table tells how many symbols there are. In GNU's, the last chain ends with them. */
static u64 count_symbols(struct elffile *file)
{
    struct cursor in = bytes_at(file, dynamic_address(file, DT_HASH), 8);
    cursor_u32(&in);
    u64 count = cursor_u32(&in);
    if (count)
        return count;
    in = bytes_at(file, dynamic_address(file, DT_GNU_HASH), 8 << 20);
    u32 buckets = cursor_u32(&in), first = cursor_u32(&in), filters = cursor_u32(&in);
    cursor_u32(&in);
    cursor_array(&in, filters, file->layout.is_64_bit ? 8 : 4);
    for (u32 i = 0; i < buckets && !in.bad; i++) {
        u32 start = cursor_u32(&in);
        count = MAX(count, start);
    }
    if (count < first)
        return 0;
    cursor_array(&in, count - first, sizeof(u32));
    while (!(cursor_u32(&in) & 1) && !in.bad)
        count++;
    return in.bad ? 0 : count + 1;
}

bool symbols_of_segment(struct elffile *file, struct elf_symbols *symbols)
{
    size_t size = gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
    u64 address = dynamic_address(file, DT_SYMTAB);
    Elf_Data *entries =
        address ? data_at_address(file, address, count_symbols(file) * size, ELF_T_SYM) : NULL;
    if (!entries)
        return false;
    *symbols = (struct elf_symbols){
        .entries = entries,
        .count = entries->d_size / size,
        .strings = bytes_at(file, dynamic_address(file, DT_STRTAB), dynamic_value(file, DT_STRSZ)),
    };
    return true;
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
        void *bytes = xmalloc(part.file_size + 1);
        bool copied = pread_all(memory, bytes, part.file_size, bias + part.address) == 0 &&
                      pwrite(out, bytes, part.file_size, (off_t)part.offset) >= 0;
        free(bytes);
        if (!copied)
            return false;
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
