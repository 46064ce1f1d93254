#include "runtime/binary.h"

#include <ctype.h>
#include <elf.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "os/procfs.h"

enum {
    DYNAMIC_ENTRIES_MAX = 256,
    CHAIN_MAX = 256,
    NAME_SIZE_MAX = 256,
    SEARCH_CHUNK = 32 << 10,
    SEARCH_MAX = 64 << 20,
};

int binary_open_mapped(struct gate *gate, pid_t pid, const struct proc_mapping *mapping,
                       struct stat *info)
{
    /* A program that was deleted or replaced is still open to us through its process. */
    char *program = proc_link(pid, "exe");
    bool is_program = program && strcmp(program, mapping->path) == 0;
    free(program);
    if (is_program)
        return gate_open_program(gate, info);
    if (ends_with(mapping->path, " (deleted)"))
        return gate_open_mapping(gate, mapping->start, mapping->end, info);
    return gate_open_mapped(gate, mapping->path, makedev(mapping->major, mapping->minor),
                            mapping->inode, info);
}

/* The program headers, as far as they lie in the first page. */
static struct cursor segments_of(const struct binary *binary)
{
    struct cursor in = cursor_of(binary->head, binary->head_size);
    struct cursor file = in;
    Elf64_Ehdr header;
    cursor_copy(&in, &header, sizeof header);
    cursor_take(&file, header.e_phoff);
    return cursor_slice(&file, MIN(header.e_phnum * sizeof(Elf64_Phdr), cursor_left(&file)));
}

static bool next_segment(struct cursor *segments, u32 type, Elf64_Phdr *segment)
{
    do
        cursor_copy(segments, segment, sizeof *segment);
    while (!segments->bad && segment->p_type != type);
    return !segments->bad;
}

static u64 offset_of(const struct binary *binary, u64 address)
{
    Elf64_Phdr load;
    for (struct cursor segments = segments_of(binary); next_segment(&segments, PT_LOAD, &load);)
        if (address - load.p_vaddr < load.p_filesz)
            return address - load.p_vaddr + load.p_offset;
    return 0;
}

static void read_dynamic(struct binary *binary, const Elf64_Phdr *segment)
{
    Elf64_Dyn entries[DYNAMIC_ENTRIES_MAX];
    size_t count = MIN(segment->p_filesz / sizeof *entries, COUNT_OF(entries));
    if (pread_all(binary->fd, entries, count * sizeof *entries, segment->p_offset) < 0)
        return;
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        u64 offset = offset_of(binary, entries[i].d_un.d_ptr);
        if (entries[i].d_tag == DT_SYMTAB)
            binary->symbols = offset;
        else if (entries[i].d_tag == DT_STRTAB)
            binary->strings = offset;
        else if (entries[i].d_tag == DT_GNU_HASH)
            binary->gnu_hash = offset;
        else if (entries[i].d_tag == DT_HASH)
            binary->sysv_hash = offset;
    }
}

bool binary_open(struct binary *binary, int fd)
{
    *binary = (struct binary){.fd = fd};
    ssize_t size = pread(fd, binary->head, sizeof binary->head, 0);
    if (size < (ssize_t)sizeof(Elf64_Ehdr) || memcmp(binary->head, ELFMAG, SELFMAG) != 0 ||
        binary->head[EI_CLASS] != ELFCLASS64)
        return false;
    binary->head_size = size;
    struct cursor segments = segments_of(binary);
    Elf64_Phdr dynamic;
    if (next_segment(&segments, PT_DYNAMIC, &dynamic))
        read_dynamic(binary, &dynamic);
    return true;
}

/* Element `index` of the 32-bit words at `table`; 0 if it cannot be read. */
static u32 word_at(const struct binary *binary, u64 table, u64 index)
{
    u32 word;
    return pread_all(binary->fd, &word, sizeof word, table + index * sizeof word) < 0 ? 0 : word;
}

static bool defines(const struct binary *binary, u64 index, const char *name, Elf64_Sym *symbol)
{
    char found[NAME_SIZE_MAX];
    size_t size = strlen(name) + 1;
    return size <= sizeof found &&
           pread_all(binary->fd, symbol, sizeof *symbol,
                     binary->symbols + index * sizeof *symbol) == 0 &&
           symbol->st_shndx != SHN_UNDEF &&
           pread_all(binary->fd, found, size, binary->strings + symbol->st_name) == 0 &&
           memcmp(found, name, size) == 0;
}

static bool find_by_gnu_hash(const struct binary *binary, const char *name, Elf64_Sym *symbol)
{
    struct {
        u32 bucket_count, first_symbol, filter_words, filter_shift;
    } head;
    if (pread_all(binary->fd, &head, sizeof head, binary->gnu_hash) < 0 || !head.bucket_count)
        return false;
    u32 hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (u8)*at;
    u64 buckets = binary->gnu_hash + sizeof head + head.filter_words * sizeof(u64);
    u64 index = word_at(binary, buckets, hash % head.bucket_count);
    for (int step = 0; index && index >= head.first_symbol && step < CHAIN_MAX; step++, index++) {
        u32 link = word_at(binary, buckets, head.bucket_count + index - head.first_symbol);
        if ((link | 1) == (hash | 1) && defines(binary, index, name, symbol))
            return true;
        if (link & 1)
            break;
    }
    return false;
}

static bool find_by_sysv_hash(const struct binary *binary, const char *name, Elf64_Sym *symbol)
{
    u64 bucket_count = word_at(binary, binary->sysv_hash, 0);
    if (!bucket_count)
        return false;
    u32 hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (u8)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    u64 buckets = binary->sysv_hash + 2 * sizeof(u32);
    u32 index = word_at(binary, buckets, hash % bucket_count);
    for (int step = 0; index && step < CHAIN_MAX; step++) {
        if (defines(binary, index, name, symbol))
            return true;
        index = word_at(binary, buckets, bucket_count + index);
    }
    return false;
}

bool binary_export(const struct binary *binary, const char *name, u64 *address, u64 *size)
{
    Elf64_Sym symbol;
    if (!binary->symbols || !binary->strings ||
        !(binary->gnu_hash ? find_by_gnu_hash(binary, name, &symbol)
                           : binary->sysv_hash && find_by_sysv_hash(binary, name, &symbol)))
        return false;
    if (address)
        *address = symbol.st_value;
    if (size)
        *size = symbol.st_size;
    return true;
}

bool binary_find_text(int fd, const char *text, char found[BINARY_TEXT_SIZE])
{
    char *chunk = xmalloc(SEARCH_CHUNK + BINARY_TEXT_SIZE);
    *found = '\0';
    for (off_t at = 0; at < SEARCH_MAX && !*found; at += SEARCH_CHUNK) {
        ssize_t got = pread(fd, chunk, SEARCH_CHUNK + BINARY_TEXT_SIZE, at);
        if (got <= 0)
            break;
        const char *hit = memmem(chunk, got, text, strlen(text));
        if (hit && hit < chunk + SEARCH_CHUNK) {
            size_t size = strnlen(hit, MIN(chunk + got - hit, BINARY_TEXT_SIZE - 1));
            memcpy(found, hit, size);
            found[size] = '\0';
        }
    }
    free(chunk);
    return *found;
}

bool binary_is_named(const char *path, const char *stem)
{
    const char *leaf = path_leaf(path);
    if (!starts_with(leaf, stem))
        return false;
    const char *rest = leaf + strlen(stem);
    return !*rest || isdigit((u8)*rest) || starts_with(rest, ".so") || starts_with(rest, " (");
}
