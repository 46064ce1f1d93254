#include "runtime/read/segments.h"

#include <elf.h>

enum {
    HEADERS_MAX = 64,
    DYNAMIC_SIZE_MAX = 16384,
    RELOCATIONS_MAX = 1 << 16,
    /* Version 1, and the encodings that every linker writes: a 32-bit pointer to .eh_frame, a
     * 32-bit count, and then sorted pairs of 32-bit offsets from the header. */
    USUAL_INDEX = 0x3b031b01,
    INDEX_COUNT = 8,
    INDEX_ENTRIES = 12,
};

struct extent segments_extent(const struct exports *exports, struct memory *memory, u32 type,
                              u32 flags)
{
    Elf64_Ehdr header;
    memory_copy(memory, exports->base, &header, sizeof header);
    u64 low = UINT64_MAX, high = 0;
    for (u64 i = 0; i < header.e_phnum && i < HEADERS_MAX; i++) {
        Elf64_Phdr segment;
        memory_copy(memory, exports->base + header.e_phoff + i * sizeof segment, &segment,
                    sizeof segment);
        if (segment.p_type == type && (segment.p_flags & flags) == flags) {
            low = MIN(low, segment.p_vaddr);
            high = MAX(high, segment.p_vaddr + segment.p_memsz);
        }
    }
    return low < high ? (struct extent){exports->bias + low, high - low} : (struct extent){0};
}

static u64 dynamic_value(struct memory *memory, struct extent dynamic, s64 tag)
{
    Elf64_Dyn entry;
    for (u64 at = 0; at < MIN(dynamic.size, DYNAMIC_SIZE_MAX); at += sizeof entry)
        if (memory_copy(memory, dynamic.start + at, &entry, sizeof entry) && entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

u64 segments_pointer_to(const struct exports *exports, struct memory *memory, u64 address)
{
    struct extent dynamic = segments_extent(exports, memory, PT_DYNAMIC, 0);
    u64 table = dynamic_value(memory, dynamic, DT_RELA);
    table += table < exports->bias ? exports->bias : 0;
    u64 count = dynamic_value(memory, dynamic, DT_RELASZ) / sizeof(Elf64_Rela);
    u64 first = dynamic_value(memory, dynamic, DT_RELACOUNT); /* those before have no symbol */
    u32 type = exports->machine == EM_X86_64 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT;
    Elf64_Rela entry;
    for (u64 i = first; i < count && i - first < RELOCATIONS_MAX; i++) {
        if (!memory_copy(memory, table + i * sizeof entry, &entry, sizeof entry))
            break;
        u64 symbol = exports->symbols + ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym);
        if (ELF64_R_TYPE(entry.r_info) == type &&
            exports->bias + memory_u64(memory, symbol + offsetof(Elf64_Sym, st_value)) == address)
            return exports->bias + entry.r_offset;
    }
    return 0;
}

static u64 function_start(struct memory *memory, u64 index, u64 number)
{
    return index + (u64)(s64)memory_s32(memory, index + INDEX_ENTRIES + 8 * number);
}

struct extent segments_function_at(const struct exports *exports, struct memory *memory,
                                   u64 address)
{
    u64 index = segments_extent(exports, memory, PT_GNU_EH_FRAME, 0).start;
    if (!index || memory_u32(memory, index) != USUAL_INDEX)
        return (struct extent){0};
    u64 count = memory_u32(memory, index + INDEX_COUNT), low = 0, high = count;
    while (low < high) {
        u64 middle = (low + high) / 2;
        if (function_start(memory, index, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || low == count)
        return (struct extent){0};
    u64 start = function_start(memory, index, low - 1);
    return (struct extent){start, function_start(memory, index, low) - start};
}
