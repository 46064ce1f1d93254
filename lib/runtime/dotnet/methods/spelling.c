#include "runtime/dotnet/methods/spelling.h"

#include <stdlib.h>

#include "base/text.h"

enum {
    DEPTH_MAX = 32,
    NAME_SIZE_MAX = 16 << 10,
    RANK_MAX = 32,
    METHODS_OF_TYPE_MAX = 1 << 16,
    CALL_KIND = 0x0f,
    CALL_GENERIC = 0x10,
    CALL_HAS_THIS = 0x20,
    CALL_EXPLICIT_THIS = 0x40,
};

/* ECMA-335, II.23.1.16. */
enum element {
    ELEMENT_POINTER = 0x0f,
    ELEMENT_REFERENCE = 0x10,
    ELEMENT_VALUE_TYPE = 0x11,
    ELEMENT_CLASS = 0x12,
    ELEMENT_TYPE_PARAMETER = 0x13,
    ELEMENT_ARRAY = 0x14,
    ELEMENT_GENERIC = 0x15,
    ELEMENT_FUNCTION = 0x1b,
    ELEMENT_VECTOR = 0x1d,
    ELEMENT_METHOD_PARAMETER = 0x1e,
    ELEMENT_REQUIRED_MODIFIER = 0x1f,
    ELEMENT_OPTIONAL_MODIFIER = 0x20,
};

static const struct {
    const char *ours;
    const char *events; /* where that differs */
} primitives[] = {
    [0x01] = {"void", NULL},
    [0x02] = {"bool", NULL},
    [0x03] = {"char", "wchar"},
    [0x04] = {"int8", NULL},
    [0x05] = {"uint8", "unsigned int8"},
    [0x06] = {"int16", NULL},
    [0x07] = {"uint16", "unsigned int16"},
    [0x08] = {"int32", NULL},
    [0x09] = {"uint32", "unsigned int32"},
    [0x0a] = {"int64", NULL},
    [0x0b] = {"uint64", "unsigned int64"},
    [0x0c] = {"float32", NULL},
    [0x0d] = {"float64", NULL},
    [0x0e] = {"string", "class System.String"},
    [0x16] = {"typedref", "refany"},
    [0x18] = {"native int", "int"},
    [0x19] = {"native uint", "unsigned int"},
    [0x1c] = {"object", "class System.Object"},
};

/* A failure makes `in` bad. */
struct speller {
    const struct image *image;
    struct cursor in;
    struct buf *out;
    bool as_event; /* with no more than an event tells */
    unsigned depth;
};

static void require(struct speller *speller, bool condition)
{
    if (!condition)
        cursor_fail(&speller->in);
}

static bool descend(struct speller *speller)
{
    require(speller, speller->depth < DEPTH_MAX && speller->out->size < NAME_SIZE_MAX);
    speller->depth += !speller->in.bad;
    return !speller->in.bad;
}

static void put_string(struct speller *speller, u32 index)
{
    require(speller, image_string(speller->image, index, speller->out));
}

static void put_scope(struct speller *speller, enum image_table table, u32 row)
{
    u32 scope[IMAGE_COLUMNS];
    bool is_module = table == IMAGE_MODULE_REF;
    require(speller, image_row(speller->image, table, row, scope));
    buf_puts(speller->out, is_module ? "[.module " : "[");
    put_string(speller, scope[is_module ? MODULE_REF_NAME : ASSEMBLY_REF_NAME]);
    buf_u8(speller->out, ']');
}

/* `joint` comes between a type and one that is nested in it; 0 leaves outer types out. */
static void put_class(struct speller *speller, enum image_table table, u32 row, char joint)
{
    static const enum image_table scopes[] = {IMAGE_MODULE, IMAGE_MODULE_REF, IMAGE_ASSEMBLY_REF,
                                              IMAGE_TYPE_REF};
    u32 type[IMAGE_COLUMNS];
    require(speller, image_row(speller->image, table, row, type));
    if (!descend(speller))
        return;
    bool is_own = table == IMAGE_TYPE_DEF;
    enum image_table scope = is_own ? table : scopes[type[TYPE_REF_SCOPE] & 3];
    u32 outer = is_own ? image_enclosing_type(speller->image, row) : type[TYPE_REF_SCOPE] >> 2;
    if (joint && outer && scope == table) {
        put_class(speller, table, outer, joint);
        buf_u8(speller->out, (u8)joint);
    } else if (joint && outer && scope != IMAGE_MODULE) {
        put_scope(speller, scope, outer);
    }
    size_t before = speller->out->size;
    put_string(speller, type[TYPE_NAMESPACE]);
    if (speller->out->size > before)
        buf_u8(speller->out, '.');
    put_string(speller, type[TYPE_NAME]);
    speller->depth--;
}

static void put_token(struct speller *speller, u32 token)
{
    require(speller, (token & 3) < 2);
    put_class(speller, token & 1 ? IMAGE_TYPE_REF : IMAGE_TYPE_DEF, token >> 2,
              speller->as_event ? 0 : '/');
}

static s32 take_signed_number(struct cursor *in)
{
    size_t before = cursor_left(in);
    u32 number = take_compressed_number(in);
    size_t size = before - cursor_left(in);
    unsigned bits = size == 1 ? 6 : size == 2 ? 13 : 28;
    return (s32)(number >> 1) - (number & 1 ? 1 << bits : 0);
}

static void put_dimensions(struct speller *speller)
{
    struct cursor *in = &speller->in;
    u32 rank = take_compressed_number(in), sized = take_compressed_number(in), sizes[RANK_MAX];
    require(speller, rank && rank <= RANK_MAX && sized <= rank);
    for (u32 i = 0; i < sized && !in->bad; i++)
        sizes[i] = take_compressed_number(in);
    u32 bounded = take_compressed_number(in);
    require(speller, bounded <= rank);
    buf_puts(speller->out, rank == 1 && !sized && !bounded ? "[..." : "[");
    for (u32 i = 0; i < rank && !in->bad; i++) {
        s64 first = i < bounded ? take_signed_number(in) : 0;
        buf_puts(speller->out, i ? "," : "");
        if (speller->as_event && !first)
            continue;
        if (i < sized && first)
            buf_printf(speller->out, "%lld...%lld", (long long)first,
                       (long long)(first + sizes[i] - 1));
        else if (i < sized)
            buf_decimal(speller->out, sizes[i]);
        else if (i < bounded)
            buf_printf(speller->out, "%lld...", (long long)first);
    }
    buf_u8(speller->out, ']');
}

static void put_type(struct speller *speller);

static void put_types(struct speller *speller, u32 count, const char brackets[2])
{
    buf_u8(speller->out, (u8)brackets[0]);
    for (u32 i = 0; i < count && !speller->in.bad; i++) {
        buf_puts(speller->out, i ? "," : "");
        put_type(speller);
    }
    buf_u8(speller->out, (u8)brackets[1]);
}

static void put_signature(struct speller *speller, const char *name)
{
    static const char *const kinds[CALL_KIND + 1] = {
        [1] = "unmanaged cdecl ",
        [2] = "unmanaged stdcall ",
        [3] = "unmanaged thiscall ",
        [4] = "unmanaged fastcall ",
        [5] = "vararg ",
        [9] = "unmanaged ",
    };
    u8 call = cursor_u8(&speller->in);
    buf_puts(speller->out, call & CALL_EXPLICIT_THIS ? "explicit " : "");
    buf_puts(speller->out, call & CALL_HAS_THIS ? "instance " : "");
    buf_puts(speller->out, kinds[call & CALL_KIND] ? kinds[call & CALL_KIND] : "");
    if (call & CALL_GENERIC)
        take_compressed_number(&speller->in);
    u32 count = take_compressed_number(&speller->in);
    put_type(speller);
    buf_printf(speller->out, " %s", name);
    put_types(speller, count, "()");
}

static void put_modified(struct speller *speller, u8 element)
{
    u32 token = take_compressed_number(&speller->in);
    put_type(speller);
    if (speller->as_event)
        return;
    buf_puts(speller->out, element == ELEMENT_REQUIRED_MODIFIER ? " modreq(" : " modopt(");
    put_token(speller, token);
    buf_u8(speller->out, ')');
}

static void put_type(struct speller *speller)
{
    struct cursor *in = &speller->in;
    u8 element = cursor_u8(in);
    if (!descend(speller))
        return;
    switch (element) {
    case ELEMENT_POINTER:
    case ELEMENT_REFERENCE:
    case ELEMENT_VECTOR:
        put_type(speller);
        buf_puts(speller->out, element == ELEMENT_VECTOR    ? "[]"
                               : element == ELEMENT_POINTER ? "*"
                                                            : "&");
        break;
    case ELEMENT_VALUE_TYPE:
    case ELEMENT_CLASS:
        buf_puts(speller->out, element == ELEMENT_CLASS ? "class " : "valuetype ");
        put_token(speller, take_compressed_number(in));
        break;
    case ELEMENT_TYPE_PARAMETER:
    case ELEMENT_METHOD_PARAMETER:
        buf_puts(speller->out, element == ELEMENT_TYPE_PARAMETER ? "!" : "!!");
        buf_decimal(speller->out, take_compressed_number(in));
        break;
    case ELEMENT_ARRAY:
        put_type(speller);
        put_dimensions(speller);
        break;
    case ELEMENT_GENERIC:
        put_type(speller);
        put_types(speller, take_compressed_number(in), "<>");
        break;
    case ELEMENT_FUNCTION:
        buf_puts(speller->out, "method ");
        put_signature(speller, "*");
        break;
    case ELEMENT_REQUIRED_MODIFIER:
    case ELEMENT_OPTIONAL_MODIFIER:
        put_modified(speller, element);
        break;
    default:
        if (element < COUNT_OF(primitives) && primitives[element].ours)
            buf_puts(speller->out, primitives[element].ours);
        else
            cursor_fail(in);
    }
    speller->depth--;
}

/* False if the row is not of a method with that name. */
static bool spell_row(struct speller speller, u32 row, const char *name, const char *full_name)
{
    u32 method[IMAGE_COLUMNS];
    struct buf signature = {0};
    speller.out->size = 0;
    bool good = image_row(speller.image, IMAGE_METHOD, row, method) &&
                image_string(speller.image, method[METHOD_NAME], speller.out) &&
                strcmp(buf_cstr(speller.out), name) == 0 &&
                image_blob(speller.image, method[METHOD_SIGNATURE], &signature);
    speller.out->size = 0;
    speller.in = cursor_of(signature.data, good ? signature.size : 0);
    put_signature(&speller, full_name);
    buf_free(&signature);
    return !speller.in.bad;
}

static char *full_name_of(const char *assembly, const struct method_words *words)
{
    return xformat("[%s] %s::%s", assembly ? assembly : "?", words->type, words->name);
}

bool spell_from_image(const struct image *image, u32 row, const char *assembly,
                      const struct method_words *words, struct buf *out)
{
    char *full_name = full_name_of(assembly, words);
    bool good =
        spell_row((struct speller){.image = image, .out = out}, row, words->name, full_name);
    free(full_name);
    return good;
}

#define WORD_ENDS " ,()<>[*&"

/* Steps past `word` if the text goes on with all of it and no more. */
static bool take_word(const char **text, const char *word)
{
    bool found = word && starts_with(*text, word) && strchr(WORD_ENDS, (*text)[strlen(word)]);
    *text += found ? strlen(word) : 0;
    return found;
}

/* A name that a compiler made up may begin with '<'. */
static size_t class_length(const char *text)
{
    size_t length = strspn(text, " ");
    return length + strcspn(text + length, text[length] == '<' ? " ,()[*&" : WORD_ENDS);
}

/* Appends the next word or mark in our notation, and steps past it. */
static void translate_word(const char **text, struct buf *out)
{
    for (size_t i = 0; i < COUNT_OF(primitives); i++) {
        if (take_word(text, primitives[i].events)) {
            buf_puts(out, primitives[i].ours);
            return;
        }
    }
    size_t length = MAX(strcspn(*text, WORD_ENDS), 1);
    bool is_value = take_word(text, "value class");
    if (is_value || take_word(text, "class")) {
        buf_puts(out, is_value ? "valuetype" : "class");
        length = class_length(*text);
    } else if (take_word(text, "required_modifier") || take_word(text, "optional_modifier")) {
        *text += class_length(*text);
        *text += strspn(*text, " ");
        return;
    } else if (take_word(text, "generic")) {
        *text += strspn(*text, " ");
        return;
    }
    buf_add(out, *text, length);
    *text += length;
}

static void translate(const char *signature, const char *full_name, struct buf *out)
{
    /* The runtime wrote a space where the name would be. */
    const char *gap = strstr(signature, "  (");
    out->size = 0;
    for (const char *at = signature; *at;) {
        if (at == gap) {
            buf_printf(out, " %s", full_name);
            at += 2;
        }
        translate_word(&at, out);
    }
    if (!gap) {
        out->size = 0;
        buf_printf(out, "void %s(?)", full_name);
    }
}

void spell_from_event(const char *assembly, const struct method_words *words, struct buf *out)
{
    char *full_name = full_name_of(assembly, words);
    translate(words->signature, full_name, out);
    free(full_name);
}

/* Of overloads, the one whose signature reads as the event's does. */
static u32 find_in_type(const struct image *image, u32 type_row, const struct method_words *words)
{
    u32 type[IMAGE_COLUMNS], next[IMAGE_COLUMNS];
    image_row(image, IMAGE_TYPE_DEF, type_row, type);
    u32 first = type[TYPE_DEF_METHODS], end = image_row(image, IMAGE_TYPE_DEF, type_row + 1, next)
                                                  ? next[TYPE_DEF_METHODS]
                                                  : image->rows[IMAGE_METHOD] + 1;
    struct buf wanted = {0}, text = {0};
    translate(words->signature, "", &wanted);
    u32 named = 0, name_count = 0, alike = 0, alike_count = 0;
    for (u32 row = first; row < end && row - first < METHODS_OF_TYPE_MAX; row++) {
        struct speller speller = {.image = image, .out = &text, .as_event = true};
        if (!spell_row(speller, row, words->name, ""))
            continue;
        named = row;
        name_count++;
        if (strcmp(buf_cstr(&text), buf_cstr(&wanted)) == 0) {
            alike = row;
            alike_count++;
        }
    }
    buf_free(&text);
    buf_free(&wanted);
    return name_count == 1 ? named : alike_count == 1 ? alike : 0;
}

/* "Space.Outer`1+Inner[ARGUMENTS]", where a backslash makes a mark part of a name. Leaves the
 * arguments out, and returns where the innermost type's own name begins. */
static size_t plain_type_name(const char *text, struct buf *out)
{
    size_t own = 0;
    for (bool nested = false; *text && *text != '['; text++) {
        bool escaped = *text == '\\' && text[1];
        text += escaped;
        buf_u8(out, (u8)*text);
        nested |= !escaped && *text == '+';
        if (!escaped && *text == (nested ? '+' : '.'))
            own = out->size;
    }
    return own;
}

u32 find_method_row(struct image *image, const struct method_words *words)
{
    struct buf wanted = {0}, text = {0};
    size_t own = plain_type_name(words->type, &wanted);
    const char *name = buf_cstr(&wanted);
    u32 type = 0;
    while ((type = image_next_type(image, name + own, type))) {
        struct speller speller = {.image = image, .in = cursor_of(NULL, 0), .out = &text};
        text.size = 0;
        put_class(&speller, IMAGE_TYPE_DEF, type, '+');
        if (!speller.in.bad && strcmp(buf_cstr(&text), name) == 0)
            break;
    }
    buf_free(&text);
    buf_free(&wanted);
    return type ? find_in_type(image, type, words) : 0;
}
