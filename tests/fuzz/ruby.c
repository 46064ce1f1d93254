/* Ruby's reader, on each version of a small Ruby that is made up here. */
#include "runtime/ruby/ruby.h"

#include "loops.h"

enum {
    FRAMES = 4,
    MAGIC_METHOD = 0x11110001,
    ID_COUNT = 128,
};

extern const struct runtime runtime_ruby;

static const struct ruby_layout layouts[] = {
#include "runtime/ruby/layouts.inc"
};

static u64 string(const struct ruby_layout *layout, const char *text)
{
    u64 length = strlen(text), flags = TYPE_STRING | IS_FROZEN;
    if (length > 8)
        return PUT(flags | STRING_IS_APART, 0, length, put(text, length));
    flags |= layout->string_length_shift ? length << layout->string_length_shift : 0;
    u64 address = PUT(flags, 0, length, 0);
    put_at(address + layout->string_embedded, text, length);
    return address;
}

static u64 pair(u64 first, u64 second)
{
    return PUT(TYPE_ARRAY | ARRAY_IS_EMBEDDED | 2 << ARRAY_LENGTH_SHIFT, 0, first, second);
}

static u64 iseq(const struct ruby_layout *layout, const char *label)
{
    u64 body = PUT_AT(allocate(192), 600ULL << 32), address = PUT_AT(allocate(40), TYPE_INTERNAL);
    PUT_AT(address + layout->iseq_body, body);
    PUT_AT(body + layout->body_code, PUT_AT(DATA + 64, LOOP + 8));
    PUT_AT(body + layout->body_lines, PUT(7, 9ULL << 32, 0));
    PUT_AT(body + layout->body_line_index, PUT(1, 0, 0, 0, 0, 0, 1, 0, 1));
    PUT_AT(body + layout->body_label, string(layout, label));
    PUT_AT(body + layout->body_path, pair(string(layout, "app.rb"), 0));
    return address;
}

static u64 make_symbols(const struct ruby_layout *layout)
{
    u64 items = allocate(16UL * ID_COUNT);
    PUT_AT(items + 16UL * '+', string(layout, "+"));
    PUT_AT(items + 16UL * '~', string(layout, "~"));
    return pair(PUT(TYPE_ARRAY, 0, 2UL * ID_COUNT, 0, items), 0);
}

/* A block, which a method in C calls, under two methods in Ruby. Returns the context. */
static u64 make_frames(struct made_process *process, const struct ruby_layout *layout)
{
    const u64 rows[FRAMES][2] = {
        {iseq(layout, "block in run"), MAGIC_METHOD | FRAME_FINISHES},
        {0, MAGIC_C_FUNCTION | FRAME_IS_C},
        {iseq(layout, "run"), MAGIC_METHOD},
        {iseq(layout, "<main>"), MAGIC_METHOD | FRAME_FINISHES},
    };
    u64 size = layout->frame_size, stack = allocate(FRAMES * size), method = PUT(0, 0, 0, '+');
    for (size_t i = 0; i < FRAMES; i++)
        PUT_AT(stack + i * size, DATA + 72 + 160 * i, 0, rows[i][0], 0,
               PUT(method, 0, rows[i][1]) + 16);
    make_natives(process, stack, stack + 2 * size);
    return PUT_AT(allocate(64), stack, FRAMES * size / 8, stack);
}

static void make_ruby(struct made_process *process, u8 kind)
{
    const struct ruby_layout *layout = &layouts[kind % COUNT_OF(layouts)];
    const struct export exported[] = {
        {"ruby_api_version", PUT((u64)layout->minor << 32 | layout->major)},
        {"rb_cRational", DATA},
    };
    make_binary(process, exported, COUNT_OF(exported));
    u64 context = make_frames(process, layout), thread = allocate(128), vm = allocate(64);
    u64 native = layout->thread_native ? allocate(32) : thread;
    process->thread_pointer = PUT(0, PUT(1, 0, PUT(0, context, 0, 0), 0, 0, 0));
    PUT_AT(thread + layout->thread_native, native);
    PUT_AT(native + layout->native_id, process->thread_pointer);
    PUT_AT(thread + layout->thread_vm, vm);
    PUT_AT(thread + layout->thread_context, context);
    PUT_AT(context + layout->context_thread, thread);
    PUT_AT(vm + layout->vm_main_thread, thread);
    PUT_AT(DATA, PUT(0), vm, make_symbols(layout));
    process->functions = FRAMES;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    return fuzz_interpreter(&runtime_ruby, make_ruby, true, cursor_of(data, MIN(size, 1024)));
}
