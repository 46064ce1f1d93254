/* A made-up process for the fuzzers of interpreters' readers: one binary, a heap and a stack. The
 * input's first byte chooses its kind, and the rest changes it, five bytes at a time. */
#pragma once

#include <elf.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "runtime/runtime.h"
#include "runtime/script/follow.h"
#include "runtime/script/join.h"

enum {
    BASE = 0x10000000,
    CODE = BASE + 0x400,
    LOOP = CODE + 0x100,
    RETURN = CODE + 0x40, /* follows a call */
    DATA = BASE + 0x800,
    HEAP = BASE + 0xc00,
    STACK = BASE + 0x3e00,
    SIZE = 0x4000,
    NATIVES = 5,
    RELEARN = 0x80, /* in the first byte: from the changed memory */
};

#include "arena.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static u64 heap_end;

static u64 allocate(size_t size)
{
    u64 address = heap_end;
    heap_end += size + -size % 8;
    return address;
}

static u64 put(const void *data, size_t size)
{
    return put_at(allocate(size), data, size);
}

#define PUT(...) put((u64[]){__VA_ARGS__}, sizeof(u64[]){__VA_ARGS__})

struct export
{
    const char *name;
    u64 address;
};

struct made_process {
    struct reading reading;
    u64 thread_pointer;
    struct walk_frame natives[NATIVES]; /* the second and the fourth are the loop */
    size_t functions;                   /* that its stack has, as it was made */
};

static void make_binary(struct made_process *process, const struct export *exported, u32 count)
{
    u64 index = BASE + 0x300;
    /* The first variable is reached through a pointer. */
    u64 relocation = PUT(PUT(exported->address), ELF64_R_INFO(1, R_X86_64_GLOB_DAT), 0);
    u64 dynamic = PUT(DT_RELA, relocation, DT_RELASZ, sizeof(Elf64_Rela));
    Elf64_Phdr segments[] = {
        {.p_type = PT_LOAD, .p_flags = PF_X, .p_vaddr = CODE, .p_memsz = DATA - CODE},
        {.p_type = PT_LOAD, .p_flags = PF_W, .p_vaddr = DATA, .p_memsz = HEAP - DATA},
        {.p_type = PT_DYNAMIC, .p_vaddr = dynamic, .p_memsz = 32},
        {.p_type = PT_TLS, .p_memsz = 32},
        {.p_type = PT_GNU_EH_FRAME, .p_vaddr = index, .p_memsz = 64},
    };
    Elf64_Ehdr header = {.e_phoff = sizeof header, .e_phnum = COUNT_OF(segments)};
    put_at(BASE, &header, sizeof header);
    put_at(BASE + sizeof header, segments, sizeof segments);
    u32 functions[] = {0x3b031b01, 0, 3, CODE - index, 0, LOOP - index, 0, LOOP + 0x100 - index, 0};
    put_at(index, functions, sizeof functions);
    put_at(RETURN - 2, "\xff\xd0", 2);

    Elf64_Sym symbols[8] = {0};
    u32 hash[COUNT_OF(symbols) + 3] = {1, count + 1, count};
    for (u32 i = 0; i < count; i++) {
        u64 name = put(exported[i].name, strlen(exported[i].name) + 1);
        symbols[i + 1] = (Elf64_Sym){
            .st_name = (u32)(name - BASE), .st_shndx = 1, .st_value = exported[i].address};
        hash[i + 4] = i;
    }
    process->reading.exports = (struct exports){.base = BASE,
                                                .machine = EM_X86_64,
                                                .symbols = put(symbols, sizeof symbols),
                                                .strings = BASE,
                                                .hash = put(hash, sizeof hash)};
}

/* Each of the two loops has the address of its innermost frame in a register. */
static void make_natives(struct made_process *process, u64 inner, u64 outer)
{
    static const struct sample sample = {.who = {.pid = 1, .tid = 1}};
    for (u64 i = 0; i < NATIVES; i++) {
        struct walk_frame *frame = &process->natives[i];
        *frame = (struct walk_frame){.sample = &sample,
                                     .arch = &cfi_x86_64,
                                     .stack = {STACK, arena + (STACK - BASE), BASE + SIZE - STACK},
                                     .regs.pc = i % 2 ? LOOP + i : RETURN,
                                     .site.kind = SITE_NATIVE,
                                     .interrupted = !i};
        cfi_set(&frame->regs, cfi_x86_64.sp, STACK + 64 * i);
        cfi_set(&frame->regs, 14, i < 2 ? inner : outer);
        cfi_set(&frame->leaf, 5, STACK);
        PUT_AT(STACK + 64 * i + 56, RETURN);
    }
}

static void change(struct cursor *in, struct made_process *process)
{
    u8 how = cursor_u8(in);
    u16 place = cursor_u16(in), value = cursor_u16(in);
    u64 address = BASE + place % (SIZE - 8), pointer = BASE + value % SIZE;
    struct walk_frame *frame = &process->natives[place % NATIVES];
    if (how % 4 == 0) {
        put_at(address, &value, how & 4 ? 1 : 2);
    } else if (how % 4 == 1) {
        PUT_AT(address & ~7ULL, how & 4 ? (u64)(int16_t)value << how / 4 : pointer & ~7ULL);
    } else if (how % 4 == 2) {
        frame->regs.pc = pointer;
        frame->site.kind = how & 4 ? SITE_JIT : SITE_NATIVE;
    } else {
        cfi_set(&frame->regs, how / 4 % cfi_x86_64.register_count, pointer);
    }
}

/* Copies the frames, makes one more change, and joins them. Returns how many have a name. */
static size_t take_sample(struct made_process *process, struct cursor *in, bool steps_compiled)
{
    static struct walk walk;
    struct reading *reading = &process->reading;
    const struct runtime_reader *reader = reading->runtime->reader;
    struct script_table table = {.runtime = runtime_number(reading->runtime)};
    reader->interpreter->describe(reading, &table);
    memory_refresh(&reading->memory);
    struct bytes copy = script_follow(&reading->memory, &table, process->thread_pointer);
    if (cursor_left(in))
        change(in, process);

    struct script_join join = {0};
    memory_refresh(&reading->memory);
    walk.serial++;
    walk.length = 0;
    walk.chain[walk.length++] = PERF_CONTEXT_USER;
    for (size_t i = 0; i < NATIVES; i++) {
        struct walk_frame frame = process->natives[i];
        frame.serial = walk.serial;
        walk.chain[walk.length++] = frame.regs.pc;
        if (!i && reader->begin)
            reader->begin(reading, &frame);
        script_join_add(&join, &frame, false);
        if (reader->step && (steps_compiled || frame.site.kind != SITE_JIT))
            reader->step(reading, &frame);
    }
    size_t named = 0;
    if (script_join_finish(&join, reading, copy, true, &walk))
        for (size_t i = 0; i < join.stack.frame_count; i++)
            named += join.stack.frames[i].function != 0;
    script_join_free(&join);
    return named;
}

/* `steps_compiled` is false where that step needs a binary's unwind tables. */
static int fuzz_interpreter(const struct runtime *runtime,
                            void (*make)(struct made_process *process, u8 kind),
                            bool steps_compiled, struct cursor in)
{
    u8 kind = cursor_u8(&in);
    bool unchanged = !cursor_left(&in);
    struct made_process process = {.reading = {.memory.fetch = fetch, .runtime = runtime}};
    struct reading *reading = &process.reading;
    memset(arena, 0, sizeof arena);
    heap_end = HEAP;
    make(&process, kind & ~RELEARN);

    void *layout = NULL;
    struct error err;
    int status = kind & RELEARN ? 0 : runtime->reader->learn(reading, &layout, &err);
    while (cursor_left(&in) > 5)
        change(&in, &process);
    memory_refresh(&reading->memory);
    if (kind & RELEARN)
        status = runtime->reader->learn(reading, &layout, &err);
    reading->layout = layout;
    size_t named = 0;
    if (status == 0 && runtime->reader->attach(reading, &reading->state, &err) == 0) {
        named = take_sample(&process, &in, steps_compiled);
        take_sample(&process, &in, steps_compiled);
    }
    /* Unless the process as it was made can be read, the changes reach nothing. */
    if (unchanged && named != process.functions)
        abort();
    reading_forget_all(reading);
    free(reading->state);
    free(layout);
    return 0;
}
