/* Where a Ruby keeps its frames. From 3.3 it exports none of its VM's variables, so they are
 * recognised by what they point at. */
#include <elf.h>
#include <errno.h>

#include "runtime/ruby/ruby.h"

enum {
    DATA_SIZE_MAX = 16 << 20,
    ADDRESS_LEAST = 1 << 16,
    OUTER_FRAMES = 8,
    VECTOR_WORDS = 256,
    LOCALS_SIZE_MAX = 4096,
    PTHREAD_SIZE_MAX = 4096,
    STACK_WORDS_MAX = 1 << 28,
};

static const struct ruby_layout layouts[] = {
#include "runtime/ruby/layouts.inc"
};

static bool is_context(const struct ruby_layout *layout, struct memory *memory, u64 context,
                       u64 thread)
{
    u64 words = memory_u64(memory, context + CONTEXT_WORDS);
    return memory_u64(memory, context + layout->context_thread) == thread &&
           words < STACK_WORDS_MAX &&
           memory_u64(memory, context + CONTEXT_FRAME) -
                   memory_u64(memory, context + CONTEXT_STACK) <
               8 * words;
}

/* 0 unless this is a VM. */
static u64 main_thread_of(const struct ruby_layout *layout, struct memory *memory, u64 vm)
{
    u64 thread = memory_u64(memory, vm + layout->vm_main_thread);
    bool agrees =
        thread >= ADDRESS_LEAST && memory_u64(memory, thread + layout->thread_vm) == vm &&
        is_context(layout, memory, memory_u64(memory, thread + layout->thread_context), thread);
    return agrees ? thread : 0;
}

/* The ID of an operator of one character is that character. */
static bool is_symbols(const struct ruby_layout *layout, struct memory *memory, u64 array)
{
    struct buf names = {0};
    bool agrees = ruby_add_id(layout, memory, array, '+', &names) &&
                  ruby_add_id(layout, memory, array, '~', &names) &&
                  strcmp(buf_cstr(&names), "+~") == 0;
    buf_free(&names);
    return agrees;
}

static void find_variables(struct reading *reading, struct ruby_layout *layout)
{
    struct memory *memory = &reading->memory;
    struct extent data = segments_extent(&reading->exports, memory, PT_LOAD, PF_W);
    struct extent constant = segments_extent(&reading->exports, memory, PT_GNU_RELRO, 0);
    struct extent all = segments_extent(&reading->exports, memory, PT_LOAD, 0);
    u64 words[MEMORY_BLOCK_SIZE / sizeof(u64)];
    u64 start = MAX(data.start, constant.start + constant.size) / sizeof words * sizeof words;
    u64 end = MIN(data.start + data.size, start + DATA_SIZE_MAX);
    for (u64 at = start; at < end && !memory->gone && !(layout->vm && layout->symbols);
         at += sizeof words) {
        memory_refresh(memory);
        memory_copy(memory, at, words, sizeof words);
        for (size_t i = 0; i < COUNT_OF(words); i++) {
            u64 place = at + i * sizeof *words - reading->exports.base;
            if (words[i] < ADDRESS_LEAST || words[i] % 8 || extent_holds(all, words[i]))
                continue;
            if (!layout->vm && main_thread_of(layout, memory, words[i]))
                layout->vm = place;
            else if (!layout->symbols && is_symbols(layout, memory, words[i]))
                layout->symbols = place;
        }
    }
    memory_refresh(memory);
}

/* The body of one of the thread's outermost frames, which are the ones that stay; or 0. */
static u64 outer_body(const struct ruby_layout *layout, struct memory *memory, u64 thread)
{
    u64 context = memory_u64(memory, thread + layout->thread_context);
    u64 frame = memory_u64(memory, context + CONTEXT_STACK) +
                8 * memory_u64(memory, context + CONTEXT_WORDS);
    for (int i = 0; i < OUTER_FRAMES; i++) {
        frame -= layout->frame_size;
        u64 iseq = memory_u64(memory, frame + FRAME_ISEQ);
        u64 flags = memory_u64(memory, memory_u64(memory, frame + FRAME_ENVIRONMENT));
        if (iseq && memory_u64(memory, frame + FRAME_PC) && !(flags & FRAME_IS_C))
            return memory_u64(memory, iseq + layout->iseq_body);
    }
    return 0;
}

static int differs(const struct ruby_layout *layout, struct error *err)
{
    return fail(err, EINVAL, "this build of Ruby %d.%d lays its objects out in an unknown way",
                layout->major, layout->minor);
}

/* Each instruction begins with the address of its part of vm_exec_core. */
static bool find_loop(struct reading *reading, struct ruby_layout *layout)
{
    struct memory *memory = &reading->memory;
    u64 vm = memory_u64(memory, reading->exports.base + layout->vm);
    u64 body = outer_body(layout, memory, main_thread_of(layout, memory, vm));
    u64 first = memory_u64(memory, memory_u64(memory, body + layout->body_code));
    struct buf label = {0};
    bool found =
        ruby_add_string(layout, memory, memory_u64(memory, body + layout->body_label), &label) &&
        script_find_code(reading, first, &layout->code);
    buf_free(&label);
    return found;
}

int ruby_learn(struct reading *reading, void **learnt, struct error *err)
{
    struct memory *memory = &reading->memory;
    u32 version[2];
    memory_copy(memory, reading_symbol(reading, "ruby_api_version"), version, sizeof version);
    const struct ruby_layout *row = layouts, *end = layouts + COUNT_OF(layouts);
    while (row < end && (row->major != version[0] || row->minor != version[1]))
        row++;
    if (row == end)
        return fail(err, ENOTSUP, "Ruby %u.%u is not known here", version[0], version[1]);
    /* The VM is complete by the time that this class is made. */
    u64 late_class = reading_symbol(reading, "rb_cRational");
    if (late_class && !memory_u64(memory, late_class))
        return fail(err, EAGAIN, "its Ruby has not started");

    struct ruby_layout *layout = *learnt = xmemdup(row, sizeof *row);
    layout->locals_size = segments_extent(&reading->exports, memory, PT_TLS, 0).size;
    find_variables(reading, layout);
    return layout->vm && find_loop(reading, layout) ? 0 : differs(layout, err);
}

/* Finds the first block that leads to the thread's context, which is that of any of its fibers. */
static bool find_block(const struct ruby_layout *layout, struct memory *memory, u64 vector,
                       u64 thread, struct ruby_state *state)
{
    s32 size = (s32)MIN(layout->locals_size, LOCALS_SIZE_MAX);
    for (state->block = 8; state->block < 8 * VECTOR_WORDS; state->block += 8) {
        u64 block = memory_u64(memory, vector + state->block), word;
        for (state->context = 0; block >= ADDRESS_LEAST && state->context < size;
             state->context += 8) {
            if (!memory_copy(memory, block + state->context, &word, sizeof word))
                break;
            if (word >= ADDRESS_LEAST && is_context(layout, memory, word, thread))
                return true;
        }
    }
    return false;
}

/* On arm64 the thread pointer is at the end of what a pthread_t points at, and the first block
 * follows it closely. glibc keeps the vector at the pointer, with entries of two words, and musl
 * just below it, with entries of one. */
static u64 find_arm64_vector(struct memory *memory, u64 id, struct ruby_state *state)
{
    for (u64 at = id + 8; at < id + PTHREAD_SIZE_MAX; at += 8) {
        u64 vector = memory_u64(memory, at);
        bool is_glibc = memory_u64(memory, vector + 16) - at < PTHREAD_SIZE_MAX / 16;
        bool is_musl = memory_u64(memory, vector + 8) - at < PTHREAD_SIZE_MAX / 16;
        if (vector - id >= at - id + 8 && (is_glibc || is_musl)) {
            state->vector = is_musl ? -8 : 0;
            return vector;
        }
    }
    return 0;
}

static bool find_context(struct reading *reading, u64 thread, struct ruby_state *state)
{
    const struct ruby_layout *layout = reading->layout;
    struct memory *memory = &reading->memory;
    u64 native =
        layout->thread_native ? memory_u64(memory, thread + layout->thread_native) : thread;
    u64 id = memory_u64(memory, native + layout->native_id);
    state->vector = 8;
    u64 vector = reading->exports.machine == EM_X86_64 ? memory_u64(memory, id + 8)
                                                       : find_arm64_vector(memory, id, state);
    return vector && find_block(layout, memory, vector, thread, state);
}

int ruby_attach(struct reading *reading, void **attached, struct error *err)
{
    const struct ruby_layout *layout = reading->layout;
    struct memory *memory = &reading->memory;
    struct ruby_state *state = *attached = xcalloc(1, sizeof *state);
    state->vm = memory_u64(memory, reading->exports.base + layout->vm);
    if (!state->vm)
        return fail(err, EAGAIN, "its Ruby has not started");
    u64 thread = main_thread_of(layout, memory, state->vm);
    return thread && find_context(reading, thread, state) ? 0 : differs(layout, err);
}

static void describe_thread(const struct ruby_layout *layout, const struct ruby_state *state,
                            struct script_table *table)
{
    struct script_word *words = table->thread_words;
    words[RUBY_VECTOR] = (struct script_word){state->vector, 0, 0};
    words[RUBY_BLOCK] = (struct script_word){state->block, RUBY_VECTOR, 0};
    words[RUBY_CONTEXT] = (struct script_word){state->context, RUBY_BLOCK, 0};
    words[RUBY_INNERMOST] = (struct script_word){CONTEXT_FRAME, RUBY_CONTEXT, 0};
    words[RUBY_STACK] = (struct script_word){CONTEXT_STACK, RUBY_CONTEXT, 0};
    words[RUBY_STACK_WORDS] = (struct script_word){CONTEXT_WORDS, RUBY_CONTEXT, 0};
    words[RUBY_THREAD] = (struct script_word){layout->context_thread, RUBY_CONTEXT, 0};
    words[RUBY_QUEUE] = (struct script_word){layout->thread_queue, RUBY_THREAD, 0};
    table->thread_word_count = RUBY_THREAD_WORDS;
    table->search = SCRIPT_TLS;
    table->first_frame = RUBY_INNERMOST;
    table->end_base = RUBY_STACK;
    table->end_words = RUBY_STACK_WORDS;
}

void ruby_describe(struct reading *reading, struct script_table *table)
{
    const struct ruby_layout *layout = reading->layout;
    const struct ruby_state *state = reading->state;
    table->test_at[0] = table->test_at[1] = reading->exports.base + layout->vm;
    table->test_value[0] = table->test_value[1] = state->vm;
    describe_thread(layout, state, table);

    struct script_word *words = table->frame_words;
    words[RUBY_PC] = (struct script_word){FRAME_PC, 0, 0};
    words[RUBY_ISEQ] = (struct script_word){FRAME_ISEQ, 0, 0};
    words[RUBY_ENVIRONMENT] = (struct script_word){FRAME_ENVIRONMENT, 0, SCRIPT_PASSING};
    words[RUBY_FLAGS] = (struct script_word){0, RUBY_ENVIRONMENT, 0};
    words[RUBY_METHOD] = (struct script_word){ENVIRONMENT_METHOD, RUBY_ENVIRONMENT, SCRIPT_PASSING};
    words[RUBY_METHOD_ID] = (struct script_word){METHOD_ID, RUBY_METHOD, 0};
    words[RUBY_BODY] = (struct script_word){layout->iseq_body, RUBY_ISEQ, SCRIPT_PASSING};
    words[RUBY_LABEL] = (struct script_word){layout->body_label, RUBY_BODY, 0};
    words[RUBY_LABEL_START] =
        (struct script_word){layout->string_embedded, RUBY_LABEL, SCRIPT_PASSING | SCRIPT_FOLDED};
    words[RUBY_PATH] = (struct script_word){layout->body_path, RUBY_BODY, 0};
    table->frame_word_count = RUBY_FRAME_WORDS;
    table->stride = layout->frame_size;
}
