/* Where a CPython keeps its frames. Up to 3.12 that follows from its minor version; later ones say
 * most of it themselves, in the _Py_DebugOffsets at the start of _PyRuntime. */
#include <errno.h>

#include "runtime/python/read/python.h"

enum {
    MEMBERS_MAX = 32,
    OFFSET_MAX = 0xffff,
};

static const struct python_layout layouts[] = {
#include "runtime/python/read/layouts.inc"
};

/* Py_Version came with 3.11. Before that, each version added to the stable ABI. */
static u32 version_of(struct reading *reading)
{
    u64 version = reading_symbol(reading, "Py_Version");
    if (version)
        return memory_u32(&reading->memory, version) >> 16;
    return reading_symbol(reading, "Py_NewRef")         ? 0x30a
           : reading_symbol(reading, "PyFrame_GetBack") ? 0x309
                                                        : 0;
}

static const struct python_layout *find_layout(struct reading *reading, u32 version, u64 runtime)
{
    for (const struct python_layout *row = layouts; row < layouts + COUNT_OF(layouts); row++) {
        bool free_threaded = row->told_free_threaded_at &&
                             memory_u64(&reading->memory, runtime + row->told_free_threaded_at);
        if (version == (0x300U | row->minor) && free_threaded == row->free_threaded)
            return row;
    }
    return NULL;
}

static bool take_told_offsets(struct memory *memory, u64 runtime, struct python_layout *layout)
{
    char cookie[8];
    memory_copy(memory, runtime, cookie, sizeof cookie);
    for (size_t i = 0; i < PYTHON_FIELDS; i++) {
        u64 offset = layout->told_at[i] ? memory_u64(memory, runtime + layout->told_at[i]) : 0;
        if (offset > OFFSET_MAX)
            return false;
        layout->at[i] += (u16)offset;
    }
    return memcmp(cookie, "xdebugpy", sizeof cookie) == 0;
}

/* The type of code objects lists its attributes with their offsets. */
static bool has_member(struct memory *memory, u64 members, const char *name, u64 offset)
{
    struct {
        u64 name, type, offset, flags, doc;
    } member;
    char found[32];
    for (u64 i = 0; i < MEMBERS_MAX; i++) {
        if (!memory_copy(memory, members + i * sizeof member, &member, sizeof member) ||
            !member.name)
            return false;
        if (memory_string(memory, member.name, found, sizeof found) && strcmp(found, name) == 0)
            return member.offset == offset;
    }
    return false;
}

static bool code_type_agrees(struct memory *memory, u64 type, const struct python_layout *layout)
{
    const u16 *at = layout->at;
    u64 members = memory_u64(memory, type + at[TYPE_MEMBERS]);
    return has_member(memory, members, "co_filename", at[CODE_FILE]) &&
           has_member(memory, members, "co_name", at[CODE_NAME]) &&
           has_member(memory, members, "co_firstlineno", at[CODE_FIRST_LINE]) &&
           (layout->minor < 11 || has_member(memory, members, "co_qualname", at[CODE_QUALIFIED]));
}

static int differs(const struct python_layout *layout, struct error *err)
{
    return fail(err, EINVAL, "this build of Python 3.%d lays its objects out in an unknown way",
                layout->minor);
}

int python_learn(struct reading *reading, void **learnt, struct error *err)
{
    struct memory *memory = &reading->memory;
    u64 base = reading->exports.base, runtime = reading_symbol(reading, "_PyRuntime"), eval_size;
    u64 code_type = reading_symbol(reading, "PyCode_Type");
    u64 eval = exports_function(&reading->exports, memory, "_PyEval_EvalFrameDefault", &eval_size);
    u32 version = version_of(reading);
    if (!version || !runtime || !code_type || !eval)
        return fail(err, ENOTSUP, "its Python is older than 3.9");
    const struct python_layout *row = find_layout(reading, version, runtime);
    if (!row)
        return fail(err, ENOTSUP, "Python %u.%u is not known here", version >> 8, version & 0xff);

    struct python_layout *layout = *learnt = xmemdup(row, sizeof *row);
    layout->runtime = runtime - base;
    layout->code_type = code_type - base;
    layout->eval = eval - base;
    layout->eval_size = eval_size;
    if (row->told_free_threaded_at && !take_told_offsets(memory, runtime, layout))
        return differs(layout, err);
    return 0;
}

int python_attach(struct reading *reading, void **attached, struct error *err)
{
    const struct python_layout *layout = reading->layout;
    const u16 *at = layout->at;
    struct memory *memory = &reading->memory;
    u64 base = reading->exports.base, type = base + layout->code_type;
    u64 interpreter = memory_u64(memory, base + layout->runtime + at[RUNTIME_INTERPRETERS]);
    u64 thread = interpreter ? memory_u64(memory, interpreter + at[INTERPRETER_THREADS]) : 0;
    if (!thread)
        return fail(err, EAGAIN, "its Python has not started");
    if (memory_u64(memory, thread + at[THREAD_INTERPRETER]) != interpreter ||
        !code_type_agrees(memory, type, layout))
        return differs(layout, err);

    struct python_state *state = *attached = xcalloc(1, sizeof *state);
    state->test_values[0] = memory_u64(memory, type + at[TYPE_NAME]);
    state->test_values[1] = memory_u64(memory, type + at[TYPE_MEMBERS]);
    return 0;
}

static void describe_thread(const struct python_layout *layout, struct script_table *table)
{
    const u16 *at = layout->at;
    struct script_word *words = table->thread_words;
    words[WORD_CFRAME] = (struct script_word){at[THREAD_CFRAME], 0, 0};
    words[WORD_INNERMOST] = at[THREAD_CFRAME]
                                ? (struct script_word){at[CFRAME_FRAME], WORD_CFRAME, 0}
                                : (struct script_word){at[THREAD_FRAME], 0, 0};
    words[WORD_INTERPRETER] = (struct script_word){at[THREAD_INTERPRETER], 0, 0};
    words[WORD_LOCK] = (struct script_word){at[INTERPRETER_LOCK], WORD_INTERPRETER, 0};
    table->thread_word_count = PYTHON_THREAD_WORDS;
    table->first_frame = WORD_INNERMOST;
}

/* A function's name is interned, and so has its hash. That and its file tell a code object from a
 * later one at the same address. */
static void describe_frame(const struct python_layout *layout, struct script_table *table)
{
    const u16 *at = layout->at;
    struct script_word *words = table->frame_words;
    words[WORD_PREVIOUS] = (struct script_word){at[FRAME_PREVIOUS], 0, SCRIPT_PASSING};
    words[WORD_CODE] = (struct script_word){at[FRAME_CODE], 0, SCRIPT_UNTAG};
    words[WORD_INSTRUCTION] = (struct script_word){at[FRAME_INSTRUCTION], 0, 0};
    /* The byte is the word's last, since variables follow it. */
    words[WORD_ENTRY] = layout->entry_least
                            ? (struct script_word){at[FRAME_ENTRY] - 7, 0, 0}
                            : (struct script_word){at[FRAME_CODE], 0, SCRIPT_PASSING};
    words[WORD_FILE] = (struct script_word){at[CODE_FILE], WORD_CODE, 0};
    words[WORD_NAME] = (struct script_word){at[CODE_NAME], WORD_CODE, SCRIPT_PASSING};
    words[WORD_NAME_HASH] = (struct script_word){at[TEXT_HASH], WORD_NAME, 0};
    table->frame_word_count = PYTHON_FRAME_WORDS;
    table->next_frame = WORD_PREVIOUS;
}

void python_describe(struct reading *reading, struct script_table *table)
{
    const struct python_layout *layout = reading->layout;
    const struct python_state *state = reading->state;
    const u16 *at = layout->at;
    u64 base = reading->exports.base;
    table->test_at[0] = base + layout->code_type + at[TYPE_NAME];
    table->test_at[1] = base + layout->code_type + at[TYPE_MEMBERS];
    memcpy(table->test_value, state->test_values, sizeof table->test_value);
    table->search = SCRIPT_LISTS;
    table->root = base + layout->runtime + at[RUNTIME_INTERPRETERS];
    table->group_next = at[INTERPRETER_NEXT];
    table->group_first = at[INTERPRETER_THREADS];
    table->state_next = at[THREAD_NEXT];
    table->state_key = at[THREAD_ID];
    describe_thread(layout, table);
    describe_frame(layout, table);
}
