/* Names functions by the hashes that were copied at the sample. A string counts only if its text
 * still has that hash, so whatever has since taken its place is never read into a name. */
#include <xxhash.h>

#include "base/text.h"
#include "runtime/php/php.h"

enum {
    STRING_LENGTH_MAX = 4096,
    HASH_SEED = 5381,
};

#define HASH_MARK (1ULL << 63)
#define KEY_STRING (1ULL << 56)
#define UNKNOWN "[unknown]"

/* Whether bytes count as signed depends on the machine, and on arm64 on their place as well. */
static bool has_hash(const u8 *text, size_t length, u64 hash)
{
    u64 with_sign = HASH_SEED, without = HASH_SEED, mixed = HASH_SEED;
    for (size_t i = 0; i < length; i++) {
        u64 extended = (u64)(s64)(signed char)text[i];
        with_sign = with_sign * 33 + extended;
        without = without * 33 + text[i];
        mixed = mixed * 33 + (i < length / 8 * 8 ? text[i] : extended);
    }
    return hash == (with_sign | HASH_MARK) || hash == (without | HASH_MARK) ||
           hash == (mixed | HASH_MARK);
}

static bool read_string(struct memory *memory, u64 string, u8 text[STRING_LENGTH_MAX], u64 *length)
{
    *length = memory_u64(memory, string + STRING_LENGTH);
    return *length <= STRING_LENGTH_MAX &&
           memory_copy(memory, string + STRING_BYTES, text, *length);
}

bool php_add_string(struct memory *memory, u64 string, u64 hash, struct buf *out)
{
    u8 text[STRING_LENGTH_MAX + 1];
    u64 length;
    if (!hash || !read_string(memory, string, text, &length) || !has_hash(text, length, hash))
        return false;
    text[length] = 0;
    text_clean(out, (char *)text);
    return true;
}

/* `name` is a string and its hash. Without the opcode cache, strings go with their request, so each
 * is kept from whenever it could be read. */
static bool add_name(struct reading *reading, const u64 name[2], struct buf *out)
{
    u64 key = KEY_STRING | XXH3_64bits(&name[1], sizeof name[1]) >> 8;
    const char *known = reading_recall(reading, key);
    size_t start = out->size;
    if (known)
        buf_puts(out, known);
    else if (php_add_string(&reading->memory, name[0], name[1], out))
        memcpy(reading_remember(reading, key, out->size - start + 1), buf_cstr(out) + start,
               out->size - start);
    else
        return false;
    return true;
}

/* Code that comes from no file has a description in its place, which has no hash. */
static const char *description_at(struct memory *memory, u64 string)
{
    static const char *const known[] = {"eval()'d code", "Command line code",
                                        "Standard input code"};
    u8 text[STRING_LENGTH_MAX + 1];
    u64 length;
    if (!read_string(memory, string, text, &length))
        return UNKNOWN;
    text[length] = 0;
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (ends_with((char *)text, known[i]))
            return known[i];
    return UNKNOWN;
}

static bool add_function(struct reading *reading, const u64 *words, struct buf *out)
{
    if (!words[PHP_NAME]) {
        buf_puts(out, "{main}");
        return true;
    }
    if (words[PHP_CLASS]) {
        if (!add_name(reading, &words[PHP_CLASS], out))
            return false;
        buf_puts(out, "::");
    }
    return add_name(reading, &words[PHP_NAME], out);
}

/* False if a later sample may give a better name. */
static bool spell(struct reading *reading, const u64 *words, struct buf *out)
{
    bool is_internal = (u8)words[PHP_KIND] == TYPE_INTERNAL;
    buf_puts(out, is_internal ? "" : PHP_TAG);
    size_t start = out->size;
    bool named = add_function(reading, words, out);
    if (!named) {
        out->size = start;
        buf_puts(out, UNKNOWN);
    }
    buf_puts(out, is_internal ? " [php]" : ":");
    if (is_internal || add_name(reading, &words[PHP_FILE], out))
        return named;
    buf_puts(out,
             words[PHP_FILE_HASH] ? UNKNOWN : description_at(&reading->memory, words[PHP_FILE]));
    return false;
}

u64 php_function(struct reading *reading, const struct script_frame *frame)
{
    const u64 *words = frame->words;
    u8 type = (u8)words[PHP_KIND];
    /* A trampoline, which leads to __call, is named by whatever the program asked for. */
    if (words[PHP_KIND] >> 32 & FUNCTION_IS_TRAMPOLINE ||
        (type == TYPE_INTERNAL ? !words[PHP_NAME] : type != TYPE_USER && type != TYPE_EVAL))
        return 0;
    /* A string that is there but has no hash must not pass for one that is absent. */
    u64 identity[] = {type, words[PHP_NAME_HASH] + !words[PHP_NAME],
                      words[PHP_CLASS_HASH] + !words[PHP_CLASS],
                      type == TYPE_INTERNAL ? 0 : words[PHP_FILE_HASH]};
    u64 key = XXH3_64bits(identity, sizeof identity) >> 8;
    const u64 *known = reading_recall(reading, key);
    if (known)
        return *known;
    struct buf name = {0};
    bool is_final = spell(reading, words, &name);
    u64 function = reading_function(reading, buf_cstr(&name));
    if (is_final)
        *(u64 *)reading_remember(reading, key, sizeof function) = function;
    buf_free(&name);
    return function;
}
