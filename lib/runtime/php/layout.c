/* Where a PHP keeps its frames, which follows from the version of its interface to extensions. */
#include <elf.h>
#include <errno.h>

#include "runtime/php/php.h"

enum {
    ACCESSOR_SIZE = 256,
    ARM64_LOAD = 0x3e5, /* the top ten bits of "ldr Xt, [Xn, #offset]" */
};

static const struct php_layout layouts[] = {
#include "runtime/php/layouts.inc"
};

/* 8.3's headers were not at hand. It differs from 8.2 in one offset, which accessor_loads checks.
 */
enum {
    API_8_2 = 20220829,
    API_8_3 = 20230831,
    FILE_8_3 = 144,
};

static struct php_layout *copy_layout(u32 api)
{
    for (const struct php_layout *row = layouts; row < layouts + COUNT_OF(layouts); row++) {
        if (row->api != (api == API_8_3 ? API_8_2 : api))
            continue;
        struct php_layout *layout = xmemdup(row, sizeof *row);
        if (api == API_8_3) {
            layout->minor = 3;
            layout->file = FILE_8_3;
        }
        return layout;
    }
    return NULL;
}

static u64 first_in_table(struct memory *memory, u64 table)
{
    return memory_u64(memory, memory_u64(memory, table + TABLE_BUCKETS));
}

/* Whether the function that gives the running file's name has this offset among its operands. */
static bool accessor_loads(struct reading *reading, u32 offset)
{
    u8 code[ACCESSOR_SIZE];
    bool x86 = reading->exports.machine == EM_X86_64;
    memory_copy(&reading->memory, reading_symbol(reading, "zend_get_executed_filename_ex"), code,
                sizeof code);
    for (size_t at = 0; at + sizeof(u32) <= sizeof code; at += x86 ? 1 : sizeof(u32)) {
        u32 word;
        memcpy(&word, code + at, sizeof word);
        if (x86 ? word == offset : word >> 10 == (ARM64_LOAD << 12 | offset / 8))
            return true;
    }
    return false;
}

static int differs(const struct php_layout *layout, struct error *err)
{
    return fail(err, EINVAL, "this build of PHP 8.%d lays its objects out in an unknown way",
                layout->minor);
}

static u64 address_of(struct reading *reading, struct php_place place)
{
    u64 address = reading->exports.base + place.offset;
    return place.is_pointer ? memory_u64(&reading->memory, address) : address;
}

static bool find_variables(struct reading *reading, struct php_place places[PHP_VARIABLES])
{
    static const char *const names[PHP_VARIABLES] = {"zend_ce_exception", "zend_ce_closure",
                                                     "executor_globals", "module_registry"};
    for (size_t i = 0; i < PHP_VARIABLES; i++) {
        u64 address = reading_symbol(reading, names[i]);
        if (!address)
            return false;
        u64 pointer = segments_pointer_to(&reading->exports, &reading->memory, address);
        places[i] =
            (struct php_place){(pointer ? pointer : address) - reading->exports.base, pointer != 0};
    }
    return true;
}

int php_learn(struct reading *reading, void **learnt, struct error *err)
{
    struct memory *memory = &reading->memory;
    struct php_place places[PHP_VARIABLES];
    if (reading_symbol(reading, "executor_globals_offset"))
        return fail(err, ENOTSUP, "its PHP is a thread-safe (ZTS) build");
    if (!find_variables(reading, places))
        return fail(err, ENOTSUP, "its PHP is not known here");
    if (!memory_u64(memory, address_of(reading, places[PHP_EXCEPTION_CLASS])))
        return fail(err, EAGAIN, "its PHP has not started");
    u64 core = first_in_table(memory, address_of(reading, places[PHP_MODULES]));
    u32 api = memory_u32(memory, core + MODULE_API);
    struct php_layout *layout = *learnt = copy_layout(api);
    if (!layout)
        return fail(err, ENOTSUP, "its PHP, of API version %u, is not known here", api);
    memcpy(layout->places, places, sizeof places);
    bool agrees = script_find_code(reading, reading_symbol(reading, "execute_ex"), &layout->code) &&
                  accessor_loads(reading, layout->file);
    return agrees ? 0 : differs(layout, err);
}

static bool is_named(struct memory *memory, u64 string, const char *name)
{
    struct buf text = {0};
    bool same = php_add_string(memory, string, memory_u64(memory, string + STRING_HASH), &text) &&
                strcmp(buf_cstr(&text), name) == 0;
    buf_free(&text);
    return same;
}

/* The executor has no table of functions before its first request. */
static bool functions_agree(struct memory *memory, u64 table)
{
    u64 first = table ? first_in_table(memory, table) : 0;
    return !table ||
           (memory_u8(memory, first) == TYPE_INTERNAL &&
            !memory_u64(memory, first + FUNCTION_SCOPE) &&
            memory_u64(memory, memory_u64(memory, first + FUNCTION_NAME) + STRING_HASH) >> 63);
}

int php_attach(struct reading *reading, void **attached, struct error *err)
{
    const struct php_layout *layout = reading->layout;
    struct memory *memory = &reading->memory;
    struct php_state *state = *attached = xcalloc(1, sizeof *state);
    for (size_t i = 0; i < PHP_VARIABLES; i++)
        state->addresses[i] = address_of(reading, layout->places[i]);
    for (size_t i = 0; i < COUNT_OF(state->classes); i++)
        if (!(state->classes[i] = memory_u64(memory, state->addresses[i])))
            return fail(err, EAGAIN, "its PHP has not started");
    bool agrees =
        is_named(memory, memory_u64(memory, state->classes[PHP_EXCEPTION_CLASS] + CLASS_NAME),
                 "Exception") &&
        functions_agree(memory,
                        memory_u64(memory, state->addresses[PHP_GLOBALS] + layout->functions));
    return agrees ? 0 : differs(layout, err);
}

void php_describe(struct reading *reading, struct script_table *table)
{
    const struct php_layout *layout = reading->layout;
    const struct php_state *state = reading->state;
    for (size_t i = 0; i < COUNT_OF(state->classes); i++) {
        table->test_at[i] = state->addresses[i];
        table->test_value[i] = state->classes[i];
    }
    table->search = SCRIPT_GLOBAL;
    table->root = state->addresses[PHP_GLOBALS];
    table->thread_words[PHP_INNERMOST] = (struct script_word){layout->innermost, 0, 0};
    table->thread_word_count = PHP_THREAD_WORDS;
    table->first_frame = PHP_INNERMOST;

    /* A closure's function goes with its object, and the others may go with their request. */
    struct script_word *words = table->frame_words;
    words[PHP_PREVIOUS] = (struct script_word){FRAME_PREVIOUS, 0, SCRIPT_PASSING};
    words[PHP_CALL_INFO] = (struct script_word){FRAME_CALL_INFO, 0, 0};
    words[PHP_FUNCTION] = (struct script_word){FRAME_FUNCTION, 0, SCRIPT_PASSING};
    words[PHP_KIND] = (struct script_word){0, PHP_FUNCTION, 0};
    words[PHP_NAME] = (struct script_word){FUNCTION_NAME, PHP_FUNCTION, 0};
    words[PHP_NAME_HASH] = (struct script_word){STRING_HASH, PHP_NAME, 0};
    words[PHP_SCOPE] = (struct script_word){FUNCTION_SCOPE, PHP_FUNCTION, SCRIPT_PASSING};
    words[PHP_CLASS] = (struct script_word){CLASS_NAME, PHP_SCOPE, 0};
    words[PHP_CLASS_HASH] = (struct script_word){STRING_HASH, PHP_CLASS, 0};
    words[PHP_FILE] = (struct script_word){layout->file, PHP_FUNCTION, 0};
    words[PHP_FILE_HASH] = (struct script_word){STRING_HASH, PHP_FILE, 0};
    table->frame_word_count = PHP_FRAME_WORDS;
    table->next_frame = PHP_PREVIOUS;

    /* Under "yield from", a frame with no function lies inside the outermost generator. */
    table->detour_unless = PHP_FUNCTION;
    table->detour_first = -layout->generator_placeholder;
    table->detour_frame = layout->generator_frame;
    table->detour_next = layout->generator_delegate;
}
