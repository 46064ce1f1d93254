/* CPython's reader, on each version of a small Python that is made up here. */
#include "runtime/python/read/python.h"

#include "loops.h"

extern const struct runtime runtime_python;

static const struct python_layout layouts[] = {
#include "runtime/python/read/layouts.inc"
};

enum {
    OBJECT_SIZE = 448
};

static u64 c_string(const char *text)
{
    return put(text, strlen(text) + 1);
}

static u64 text(const struct python_layout *layout, u64 type, const char *string)
{
    const u16 *at = layout->at;
    u64 object = allocate(at[TEXT_ASCII] + strlen(string));
    PUT_AT(object + at[OBJECT_TYPE], type);
    PUT_AT(object + at[TEXT_LENGTH], strlen(string));
    PUT_AT(object + at[TEXT_HASH], object * 31);
    PUT_AT(object + at[TEXT_STATE],
           1U << layout->kind_bit | 1U << layout->compact_bit | 1U << layout->ascii_bit);
    put_at(object + at[TEXT_ASCII], string, strlen(string));
    return object;
}

static u64 make_code(const struct python_layout *layout, u64 code_type)
{
    const u16 *at = layout->at;
    u64 text_type = allocate(OBJECT_SIZE), code = allocate(OBJECT_SIZE),
        lines = allocate(OBJECT_SIZE);
    PUT_AT(text_type + at[TYPE_FLAGS], 1 << 28);
    PUT_AT(lines + at[BYTES_SIZE], 8);
    put_at(lines + at[BYTES_DATA], "\x80\x01\xe9\x43\x01\xd8\x02\xff", 8);
    PUT_AT(code + at[OBJECT_TYPE], code_type);
    PUT_AT(code + at[CODE_FILE], text(layout, text_type, "a.py"));
    PUT_AT(code + at[CODE_NAME], text(layout, text_type, "f"));
    PUT_AT(code + at[CODE_QUALIFIED], text(layout, text_type, "A.f"));
    PUT_AT(code + at[CODE_LINES], lines);
    PUT_AT(code_type + at[TYPE_NAME], c_string("code"));
    u64 members = PUT(c_string("co_filename"), 0, at[CODE_FILE], 0, 0, c_string("co_name"), 0,
                      at[CODE_NAME], 0, 0, c_string("co_firstlineno"), 0, at[CODE_FIRST_LINE], 0, 0,
                      c_string("co_qualname"), 0, at[CODE_QUALIFIED], 0, 0, 0);
    PUT_AT(code_type + at[TYPE_MEMBERS], members);
    return code;
}

static u64 make_frame(const struct python_layout *layout, u64 frame, u64 previous, u64 code,
                      bool is_entry)
{
    const u16 *at = layout->at;
    PUT_AT(frame + at[FRAME_PREVIOUS], previous);
    PUT_AT(frame + at[FRAME_CODE], code);
    PUT_AT(frame + at[FRAME_INSTRUCTION],
           layout->minor < 11 ? 4 : code + at[CODE_INSTRUCTIONS] + 4);
    if (is_entry && layout->entry_least)
        put_at(frame + at[FRAME_ENTRY], &layout->entry_least, 1);
    return frame;
}

/* One that describes itself is given the offsets of 3.12, as far as they can stand. */
static void tell_offsets(struct python_layout *layout)
{
    put_at(DATA, "xdebugpy", 8);
    PUT_AT(DATA + layout->told_free_threaded_at, layout->free_threaded);
    for (size_t i = 0; i < PYTHON_FIELDS; i++) {
        if (!layout->told_at[i])
            continue;
        layout->at[i] = i == RUNTIME_INTERPRETERS ? 0x3f0
                        : i == THREAD_FRAME       ? 64
                                                  : layouts[3].at[i];
        PUT_AT(DATA + layout->told_at[i], layout->at[i]);
    }
}

/* Two eval loops, each with a function. */
static void make_python(struct made_process *process, u8 kind)
{
    struct python_layout layout = layouts[kind % COUNT_OF(layouts)];
    const u16 *at = layout.at;
    if (layout.told_free_threaded_at)
        tell_offsets(&layout);
    u64 code_type = allocate(OBJECT_SIZE), code = make_code(&layout, code_type);
    const char *mark = layout.minor == 9    ? "PyFrame_GetBack"
                       : layout.minor == 10 ? "Py_NewRef"
                                            : "Py_Version";
    struct export exported[] = {{"_PyEval_EvalFrameDefault", LOOP},
                                {"_PyRuntime", DATA},
                                {"PyCode_Type", code_type},
                                {mark, PUT((0x300U | layout.minor) << 16)}};
    make_binary(process, exported, COUNT_OF(exported));
    PUT_AT(process->reading.exports.symbols + sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_size),
           0x100);

    u64 innermost = 0, cframe = 0, frames[2];
    for (u64 i = 0; i < 2; i++) {
        u64 variables = STACK + 64 * (3 - 2 * i);
        if (layout.minor >= 12)
            innermost = make_frame(&layout, variables, innermost, 0, true);
        frames[i] = innermost =
            make_frame(&layout, allocate(128), innermost, code, layout.minor < 12);
        u64 outer = cframe;
        cframe = layout.minor == 11 ? variables : allocate(24);
        PUT_AT(cframe + at[CFRAME_PREVIOUS], outer);
        PUT_AT(cframe + at[CFRAME_FRAME], innermost);
    }
    u64 interpreter = allocate(OBJECT_SIZE), thread = allocate(OBJECT_SIZE);
    process->thread_pointer = thread;
    PUT_AT(DATA + at[RUNTIME_INTERPRETERS], interpreter);
    PUT_AT(interpreter + at[INTERPRETER_THREADS], thread);
    if (at[INTERPRETER_LOCK])
        PUT_AT(interpreter + at[INTERPRETER_LOCK], STACK);
    PUT_AT(thread + at[THREAD_INTERPRETER], interpreter);
    PUT_AT(thread + at[THREAD_ID], thread);
    PUT_AT(thread + at[THREAD_FRAME] + at[THREAD_CFRAME], at[THREAD_CFRAME] ? cframe : innermost);
    make_natives(process, frames[1], frames[0]);
    process->functions = 2;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    return fuzz_interpreter(&runtime_python, make_python, false, cursor_of(data, MIN(size, 1024)));
}
