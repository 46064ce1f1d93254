/* Finds V8's builtins in its loaded binary. Nothing that is exported leads to them, and a
 * distribution's binary has no other symbols. So their two tables are searched for by their shapes:
 * the one of places through the variables that point at it, and the one of names by its first row.
 */
#include <elf.h>
#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "runtime/node/read/v8.h"

enum {
    HEADERS_MAX = 64,
    CHUNK_WORDS = 2048,
    CHUNK_SIZE = CHUNK_WORDS * sizeof(u64),
    NEIGHBOURS = 6,
    SEARCH_MAX = 8 << 20,
    HASHES_SIZE = 24, /* before the table of places */
    KINDS_MAX = 16,
    INTERPRETER_ID_MAX = 256,
    ROWS_CHECKED = 16,
    BUILTIN_SIZE_MAX = 1 << 20,
    SYMBOL_TABLE_MIN = 1 << 20,
};

struct range {
    u64 start, end;
};

struct binary_map {
    struct range all, code, relocated, zeroed;
    bool is_program;
    bool has_symbols;
};

/* The table that gives each builtin's offset and size, in the first two words of its row. */
struct places {
    u64 code;
    u64 rows;
    u64 row_size;
};

static bool is_in(struct range range, u64 address)
{
    return address >= range.start && address < range.end;
}

static struct binary_map map_binary(struct reading *reading)
{
    struct binary_map map = {.all.start = reading->exports.base};
    Elf64_Ehdr header;
    u64 loaded = 0;
    memory_copy(&reading->memory, map.all.start, &header, sizeof header);
    for (u64 i = 0; i < MIN(header.e_phnum, HEADERS_MAX); i++) {
        Elf64_Phdr segment;
        memory_copy(&reading->memory, map.all.start + header.e_phoff + i * sizeof segment, &segment,
                    sizeof segment);
        u64 start = reading->exports.bias + segment.p_vaddr;
        struct range range = {start, start + segment.p_memsz};
        map.is_program |= segment.p_type == PT_INTERP;
        if (segment.p_type == PT_GNU_RELRO)
            map.relocated = range;
        if (segment.p_type != PT_LOAD)
            continue;
        map.all.end = MAX(map.all.end, range.end);
        loaded = MAX(loaded, segment.p_offset + segment.p_filesz);
        if (segment.p_flags & PF_X && segment.p_memsz > map.code.end - map.code.start)
            map.code = range;
        if (segment.p_flags & PF_W &&
            segment.p_memsz - segment.p_filesz > map.zeroed.end - map.zeroed.start)
            map.zeroed = (struct range){start + segment.p_filesz, range.end};
    }
    /* Between what is loaded and the section headers, only a symbol table takes much room. */
    map.has_symbols = header.e_shoff > loaded + SYMBOL_TABLE_MIN;
    return map;
}

/* The first builtin is at offset 0, and the second follows it. 0 if no such table is there. */
static u64 size_of_row(struct reading *reading, u64 rows)
{
    u32 words[16];
    if (!memory_copy(&reading->memory, rows, words, sizeof words) || words[0] || words[1] < 16 ||
        words[1] > BUILTIN_SIZE_MAX)
        return 0;
    for (size_t i = 3; i <= COUNT_OF(words) / 2; i++)
        if (words[i] % CODE_ALIGNMENT == 0 && words[i] - words[1] <= 2 * CODE_ALIGNMENT &&
            words[i + 1])
            return i * sizeof(u32);
    return 0;
}

static bool has_size_beside(const u64 *words, size_t count)
{
    for (size_t i = 0; i < 2 * count; i++) {
        u32 half = (u32)(words[i / 2] >> i % 2 * 32);
        if (half > BUILTIN_SIZE_MAX / 2 && half < SEARCH_MAX && half % CODE_ALIGNMENT == 0)
            return true;
    }
    return false;
}

/* V8 keeps the addresses and the sizes of the code and of its table in four adjacent variables. */
static bool try_variables(struct reading *reading, const struct binary_map *map, u64 address,
                          struct places *places)
{
    u64 words[2 * NEIGHBOURS + 1];
    memory_copy(&reading->memory, address - NEIGHBOURS * sizeof(u64), words, sizeof words);
    if (!has_size_beside(words, COUNT_OF(words)))
        return false;
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        *places = (struct places){words[NEIGHBOURS], words[i] + HASHES_SIZE, 0};
        if (is_in(map->all, words[i]) && (places->row_size = size_of_row(reading, places->rows)))
            return true;
    }
    return false;
}

/* Each builtin is followed by traps, up to the next. */
static bool fits_code(struct reading *reading, const struct places *places)
{
    for (u64 i = 0; i < ROWS_CHECKED; i++) {
        u32 place[2];
        memory_copy(&reading->memory, places->rows + i * places->row_size, place, sizeof place);
        u8 after = memory_u8(&reading->memory, places->code + place[0] + place[1]);
        if (after != 0xcc && (after || reading->exports.machine == EM_X86_64))
            return false;
    }
    return true;
}

static bool find_places(struct reading *reading, const struct binary_map *map,
                        struct places *places)
{
    u64 start = map->zeroed.start + -map->zeroed.start % sizeof(u64);
    for (u64 at = start; at < map->zeroed.end && at - start < SEARCH_MAX; at += CHUNK_SIZE) {
        u64 words[CHUNK_WORDS], count = MIN(map->zeroed.end - at, CHUNK_SIZE) / sizeof(u64);
        memory_copy_now(&reading->memory, at, words, count * sizeof(u64));
        for (u64 i = 0; i < count; i++)
            if (is_in(map->code, words[i]) && words[i] % CODE_ALIGNMENT == 0 &&
                try_variables(reading, map, at + i * sizeof(u64), places) &&
                fits_code(reading, places))
                return true;
    }
    return false;
}

static bool is_name_row(const struct binary_map *map, struct builtin_row row)
{
    return is_in(map->all, row.name) && row.kind < KINDS_MAX;
}

static bool is_named(struct reading *reading, u64 name, const char *wanted)
{
    char text[BUILTIN_NAME_SIZE];
    return memory_string(&reading->memory, name, text, sizeof text) && strcmp(text, wanted) == 0;
}

/* Whether the table of names begins in this chunk, which is read with its next rows. */
static u64 names_in_chunk(struct reading *reading, const struct binary_map *map, u64 at)
{
    struct builtin_row rows[8];
    u8 bytes[CHUNK_SIZE + sizeof rows];
    if (!is_in(map->all, at) || !memory_copy_now(&reading->memory, at, bytes, sizeof bytes))
        return 0;
    for (size_t offset = 0; offset < CHUNK_SIZE; offset += sizeof(u64)) {
        size_t good = 0;
        for (; good < COUNT_OF(rows); good++) {
            memcpy(&rows[good], bytes + offset + good * sizeof *rows, sizeof *rows);
            if (!is_name_row(map, rows[good]))
                break;
        }
        if (good == COUNT_OF(rows) && is_named(reading, rows[0].name, "DeoptimizationEntry_Eager"))
            return at + offset;
    }
    return 0;
}

/* A table of pointers is among the relocated data, unless the program has a fixed address. Then it
 * is among the constants, near the rest of V8's. */
static u64 find_names(struct reading *reading, const struct binary_map *map, u64 near)
{
    u64 found = 0, start = map->relocated.start & ~7ULL;
    for (u64 at = start; !found && at < map->relocated.end && at - start < SEARCH_MAX;
         at += CHUNK_SIZE)
        found = names_in_chunk(reading, map, at);
    for (u64 far = 0; !found && far < SEARCH_MAX; far += CHUNK_SIZE)
        found = names_in_chunk(reading, map, (near & ~7ULL) - CHUNK_SIZE - far)
                    ?: names_in_chunk(reading, map, (near & ~7ULL) + far);
    return found;
}

/* An interpreted function's calls return to one of these. */
static bool is_interpreter_entry(struct reading *reading, u64 name)
{
    char text[BUILTIN_NAME_SIZE];
    return memory_string(&reading->memory, name, text, sizeof text) &&
           (strcmp(text, "InterpreterEntryTrampoline") == 0 ||
            starts_with(text, "InterpreterEnterAt"));
}

static int by_offset(const void *one, const void *other)
{
    const struct builtin *a = one, *b = other;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Returns whether the interpreter is among them. */
static bool list_builtins(struct reading *reading, const struct binary_map *map,
                          const struct places *places, u64 names, struct v8_layout *layout)
{
    u8 kinds[BUILTINS_MAX];
    size_t count = 0;
    bool has_interpreter = false;
    for (; count < BUILTINS_MAX; count++) {
        struct builtin_row row;
        u32 place[2];
        memory_copy(&reading->memory, names + count * sizeof row, &row, sizeof row);
        memory_copy(&reading->memory, places->rows + count * places->row_size, place, sizeof place);
        if (!is_name_row(map, row) || place[0] % CODE_ALIGNMENT || place[0] > SEARCH_MAX ||
            !place[1] || place[1] > BUILTIN_SIZE_MAX)
            break;
        kinds[count] = (u8)row.kind;
        bool is_interpreter = count < INTERPRETER_ID_MAX && is_interpreter_entry(reading, row.name);
        has_interpreter |= is_interpreter;
        layout->builtins[count] = (struct builtin){place[0], (u16)count, false, is_interpreter};
        layout->builtin_size = MAX(layout->builtin_size, place[0] + place[1]);
    }
    /* The handlers come last. */
    for (size_t i = 0; i < count; i++)
        layout->builtins[i].is_handler = kinds[i] == kinds[count - 1];
    layout->builtin_count = count;
    qsort(layout->builtins, count, sizeof *layout->builtins, by_offset);
    return has_interpreter;
}

int v8_find_builtins(struct reading *reading, struct v8_layout *layout, struct error *err)
{
    struct binary_map map = map_binary(reading);
    struct places places;
    if (!find_places(reading, &map, &places))
        return fail(err, ENOENT, "its V8 has not started, or keeps its builtins in an unknown way");
    u64 names = find_names(reading, &map, places.rows);
    if (!names || !list_builtins(reading, &map, &places, names, layout) ||
        !memory_copy(&reading->memory, places.code, layout->builtin_head,
                     sizeof layout->builtin_head))
        return fail(err, ENOTSUP, "the names of its V8's builtins were not found");
    layout->builtin_code = places.code - reading->exports.base;
    layout->builtin_names = names - reading->exports.base;
    layout->has_symbols = map.is_program && map.has_symbols;
    return 0;
}
