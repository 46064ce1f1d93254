/* Finds the function that a piece of bytecode belongs to. The bytecode does not point back. The
 * frame's closure does, but closures are young objects and move at every collection. */
#include "runtime/node/read/v8.h"

enum {
    SCRIPT_FUNCTIONS = WORD, /* from its eval position */
    BYTECODE_POINTERS = 4,
    SEARCH_CHUNK = 256,
    SEARCH_FETCHES_MAX = MEMORY_FETCHES_MAX / 2,
    SEARCH_REST = 30, /* times as long as a search took */
};

struct known_bytecode {
    struct sighting seen;
    u64 shared;
    u64 function;
};

u64 v8_bytecode_in(struct reading *reading, u64 data)
{
    if (v8_is(reading, data, TYPE_CODE))
        data = v8_field(reading, data, CODE_DEOPT_DATA);
    if (v8_is(reading, data, TYPE_INTERPRETER_DATA))
        data = v8_word(reading, data, OBJECT_DATA);
    return data;
}

static bool owns(struct reading *reading, u64 shared, u64 bytecode)
{
    return v8_is(reading, shared, TYPE_SHARED) &&
           v8_bytecode_in(reading, v8_word(reading, shared, OBJECT_DATA)) == bytecode;
}

static u64 search_script(struct reading *reading, u64 script, u64 bytecode)
{
    u64 list =
        v8_word(reading, script, (s64)v8_const(reading, SCRIPT_EVAL_POSITION) + SCRIPT_FUNCTIONS);
    if (!v8_is(reading, script, TYPE_SCRIPT) || !v8_is(reading, list, TYPE_WEAK_ARRAY))
        return 0;
    u64 length = v8_length(reading, list), data = v8_address(list, v8_const(reading, ARRAY_DATA));
    for (u64 done = 0; done < length && reading->memory.fetches < SEARCH_FETCHES_MAX;) {
        u64 weak[SEARCH_CHUNK], count = MIN(length - done, SEARCH_CHUNK);
        if (!memory_copy_now(&reading->memory, data + done * WORD, weak, count * WORD))
            break;
        for (u64 i = 0; i < count; i++)
            if (owns(reading, weak[i] & ~2ULL, bytecode))
                return weak[i] & ~2ULL;
        done += count;
    }
    return 0;
}

static u64 search_scripts(struct reading *reading, u64 bytecode)
{
    struct v8 *v8 = v8_of(reading);
    u64 shared = 0, began = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    if (monotonic_ns() < v8->next_search)
        return 0;
    for (size_t i = 0; i < KNOWN_SCRIPTS && !shared; i++)
        if (v8->scripts[i].seen + NS_PER_SECOND > reading->time)
            shared = search_script(reading, v8->scripts[i].script, bytecode);
    /* Time that was not used for a second may be used at once. */
    v8->next_search = MAX(v8->next_search, monotonic_ns() - NS_PER_SECOND) +
                      (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began) * SEARCH_REST;
    return shared;
}

/* A function that has died stays readable, and goes on pointing at room that is other bytecode's by
 * now. What tells them apart is the bytecode's own pointers. */
static u64 stamp_of(struct reading *reading, u64 shared, u64 bytecode)
{
    u64 stamp = owns(reading, shared, bytecode) ? v8_stamp_of(reading, shared) : 0;
    for (s64 i = 1; stamp && i <= BYTECODE_POINTERS; i++)
        stamp = stamp * GOLDEN_RATIO + v8_word(reading, bytecode, i * WORD);
    return stamp;
}

static struct known_bytecode *learn(struct reading *reading, u64 shared, u64 bytecode)
{
    if (!v8_is(reading, bytecode, TYPE_BYTECODE)) {
        v8_note_loss(reading, NULL);
        return NULL;
    }
    if (!owns(reading, shared, bytecode))
        shared = v8_is_calm(reading) ? search_scripts(reading, bytecode) : 0;
    u64 stamp = stamp_of(reading, shared, bytecode);
    u64 function = stamp ? v8_name_function(reading, shared) : 0;
    if (!function || stamp_of(reading, shared, bytecode) != stamp)
        return NULL;
    struct known_bytecode *known =
        reading_remember(reading, v8_key(KEY_BYTECODE, bytecode), sizeof *known);
    *known = (struct known_bytecode){.shared = shared, .function = function};
    v8_sight(&known->seen, stamp);
    return known;
}

/* Returns `known`, or NULL if it is out of date. */
static struct known_bytecode *check(struct reading *reading, struct known_bytecode *known,
                                    struct slots slots)
{
    u64 shared = v8_shared_of(reading, slots.closure);
    bool is_owned = owns(reading, known->shared, slots.bytecode);
    if (!is_owned || (shared != known->shared && owns(reading, shared, slots.bytecode))) {
        v8_note_loss(reading, &known->seen);
        return NULL;
    }
    if (stamp_of(reading, known->shared, slots.bytecode) != known->seen.stamp)
        return NULL;
    v8_sight(&known->seen, known->seen.stamp);
    return known;
}

u64 v8_function_of_bytecode(struct reading *reading, struct slots slots)
{
    struct known_bytecode *known = reading_recall(reading, v8_key(KEY_BYTECODE, slots.bytecode));
    if (known && v8_is_stale(reading, &known->seen))
        known = check(reading, known, slots);
    known = known ?: learn(reading, v8_shared_of(reading, slots.closure), slots.bytecode);
    bool holds = known && (v8_spans_sample(reading, &known->seen) || v8_is_calm(reading) ||
                           (v8_closure_confirms(reading, &known->seen, known->shared) &&
                            v8_shared_of(reading, slots.closure) == known->shared));
    return holds ? known->function : 0;
}
