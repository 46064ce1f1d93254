/* What tells one ELF file from another: build-id notes, content hashes and debug links. */
#include <stdlib.h>
#include <xxhash.h>
#include <zlib.h>

#include "symbols/elf/internal.h"

enum {
    CHUNK_SIZE = 32 << 10,
    /* A larger file is hashed by its two ends: code lies at one, and symbols at the other. */
    HASHED_END_SIZE = 128 << 20,
};

struct build_id elf_notes_build_id(const void *notes, size_t size, size_t alignment)
{
    static const u8 zeros[BUILD_ID_MAX];
    struct cursor in = cursor_of(notes, size);
    while (cursor_left(&in)) {
        u32 name_size = cursor_u32(&in), value_size = cursor_u32(&in), type = cursor_u32(&in);
        const char *name = cursor_take(&in, name_size);
        cursor_take(&in, -(size - cursor_left(&in)) % alignment);
        const void *value = cursor_take(&in, value_size);
        if (in.bad)
            break;
        /* Some build systems leave a note of zeros, which identifies nothing. */
        if (type == NT_GNU_BUILD_ID && name_size == 4 && memcmp(name, "GNU", 4) == 0 &&
            value_size >= 2 && memcmp(value, zeros, MIN(value_size, sizeof zeros)) != 0)
            return build_id_of(value, value_size);
        cursor_take(&in, -(size - cursor_left(&in)) % alignment);
    }
    return (struct build_id){0};
}

typedef void digest_update(void *state, const u8 *data, size_t size);

static bool digest(struct elffile *file, u64 from, u64 to, digest_update *update, void *state)
{
    u8 *chunk = xmalloc(CHUNK_SIZE);
    while (from < to) {
        size_t size = MIN(to - from, CHUNK_SIZE);
        if (!contents_read(&file->contents, chunk, size, from))
            break;
        update(state, chunk, size);
        from += size;
    }
    free(chunk);
    return from == to;
}

static void update_hash(void *state, const u8 *data, size_t size)
{
    XXH3_128bits_update(state, data, size);
}

struct build_id elffile_identity(struct elffile *file)
{
    struct build_id id = elffile_build_id(file);
    XXH3_state_t *state = id.size ? NULL : XXH3_createState();
    if (!state)
        return id;
    XXH3_128bits_reset(state);
    u64 head = MIN(file->contents.size, HASHED_END_SIZE);
    u64 tail = file->contents.size - MIN(file->contents.size - head, HASHED_END_SIZE);
    if (digest(file, 0, head, update_hash, state) &&
        digest(file, tail, file->contents.size, update_hash, state)) {
        XXH128_canonical_t hash;
        XXH128_canonicalFromHash(&hash, XXH3_128bits_digest(state));
        /* Older perf takes only ids of the full length: the file's size fills it up. */
        u32 size = htobe32((u32)file->contents.size);
        id.size = BUILD_ID_MAX;
        memcpy(id.bytes, &hash, sizeof hash);
        memcpy(id.bytes + sizeof hash, &size, sizeof size);
    }
    XXH3_freeState(state);
    return id;
}

bool elf_hash_fits_size(const struct build_id *id, u64 size)
{
    u32 tail = htobe32((u32)size);
    return id->size == BUILD_ID_MAX &&
           memcmp(id->bytes + sizeof(XXH128_canonical_t), &tail, sizeof tail) == 0;
}

const char *elffile_debuglink(struct elffile *file, u32 *crc)
{
    struct elf_section link;
    if (!elffile_section(file, ".gnu_debuglink", &link))
        return NULL;
    struct cursor in = cursor_of(link.data, link.size);
    const char *name = cursor_string(&in);
    cursor_take(&in, -(link.size - cursor_left(&in)) % 4);
    *crc = cursor_u32(&in);
    return in.bad || !*name ? NULL : name;
}

static void update_crc(void *state, const u8 *data, size_t size)
{
    *(uLong *)state = crc32_z(*(uLong *)state, data, size);
}

u32 elffile_crc(struct elffile *file)
{
    uLong crc = 0;
    digest(file, 0, MIN(file->contents.size, 4 * SECTION_SIZE_MAX), update_crc, &crc);
    return (u32)crc;
}
