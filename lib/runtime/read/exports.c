#include "runtime/read/exports.h"

#include <elf.h>

enum {
    HEADERS_MAX = 64,
    DYNAMIC_MAX = 1024,
    CHAIN_MAX = 1024,
    NAME_SIZE_MAX = 256,
};

static void read_dynamic(struct exports *exports, struct memory *memory, u64 address)
{
    for (u64 i = 0; i < DYNAMIC_MAX; i++) {
        Elf64_Dyn entry;
        memory_copy(memory, address + i * sizeof entry, &entry, sizeof entry);
        /* glibc's loader relocates these addresses in place, and musl's does not. */
        u64 value = entry.d_un.d_ptr + (entry.d_un.d_ptr < exports->bias ? exports->bias : 0);
        switch (entry.d_tag) {
        case DT_NULL:
            return;
        case DT_SYMTAB:
            exports->symbols = value;
            break;
        case DT_STRTAB:
            exports->strings = value;
            break;
        case DT_GNU_HASH:
            exports->gnu_hash = value;
            break;
        case DT_HASH:
            exports->hash = value;
            break;
        }
    }
}

bool exports_open(struct exports *exports, struct memory *memory, u64 base)
{
    Elf64_Ehdr header;
    memory_copy(memory, base, &header, sizeof header);
    *exports = (struct exports){.base = base, .machine = header.e_machine};
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > HEADERS_MAX)
        return false;
    bool loaded = false;
    u64 dynamic = 0;
    for (u64 i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        memory_copy(memory, base + header.e_phoff + i * sizeof segment, &segment, sizeof segment);
        if (segment.p_type == PT_LOAD && !segment.p_offset && !loaded) {
            exports->bias = base - segment.p_vaddr;
            loaded = true;
        } else if (segment.p_type == PT_DYNAMIC) {
            dynamic = segment.p_vaddr;
        }
    }
    if (loaded && dynamic)
        read_dynamic(exports, memory, exports->bias + dynamic);
    return exports->symbols && exports->strings && (exports->gnu_hash || exports->hash);
}

static u64 address_if_named(const struct exports *exports, struct memory *memory, u64 index,
                            const char *name, u64 *size)
{
    Elf64_Sym symbol;
    char found[NAME_SIZE_MAX];
    memory_copy(memory, exports->symbols + index * sizeof symbol, &symbol, sizeof symbol);
    bool same = symbol.st_shndx != SHN_UNDEF &&
                memory_string(memory, exports->strings + symbol.st_name, found, sizeof found) &&
                strcmp(found, name) == 0;
    *size = same ? symbol.st_size : 0;
    return same ? exports->bias + symbol.st_value : 0;
}

static u64 find_by_gnu_hash(const struct exports *exports, struct memory *memory, const char *name,
                            u64 *size)
{
    struct {
        u32 buckets, first, filters, shift;
    } table;
    memory_copy(memory, exports->gnu_hash, &table, sizeof table);
    if (!table.buckets)
        return 0;
    u32 hash = 5381;
    for (const char *at = name; *at; at++)
        hash = hash * 33 + (u8)*at;
    u64 buckets = exports->gnu_hash + sizeof table + 8ULL * table.filters;
    u64 chains = buckets + 4ULL * table.buckets - 4ULL * table.first;
    u64 first = memory_u32(memory, buckets + 4ULL * (hash % table.buckets));
    for (u64 index = first; first && index < first + CHAIN_MAX; index++) {
        u32 link = memory_u32(memory, chains + 4 * index);
        u64 address =
            (link | 1) == (hash | 1) ? address_if_named(exports, memory, index, name, size) : 0;
        if (address || link & 1)
            return address;
    }
    return 0;
}

static u64 find_by_hash(const struct exports *exports, struct memory *memory, const char *name,
                        u64 *size)
{
    u64 buckets = memory_u32(memory, exports->hash);
    if (!buckets)
        return 0;
    u32 hash = 0;
    for (const char *at = name; *at; at++) {
        hash = (hash << 4) + (u8)*at;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    u64 index = memory_u32(memory, exports->hash + 8 + 4 * (hash % buckets));
    for (int steps = 0; index && steps < CHAIN_MAX; steps++) {
        u64 address = address_if_named(exports, memory, index, name, size);
        if (address)
            return address;
        index = memory_u32(memory, exports->hash + 8 + 4 * (buckets + index));
    }
    return 0;
}

u64 exports_function(const struct exports *exports, struct memory *memory, const char *name,
                     u64 *size)
{
    *size = 0;
    return exports->gnu_hash ? find_by_gnu_hash(exports, memory, name, size)
                             : find_by_hash(exports, memory, name, size);
}

u64 exports_find(const struct exports *exports, struct memory *memory, const char *name)
{
    u64 size;
    return exports_function(exports, memory, name, &size);
}
