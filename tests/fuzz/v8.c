/* V8's reader, on a small heap that is made up here. The input's first byte chooses its kind, and
 * the rest changes its objects, code, stack, registers and constants, five bytes at a time. */
#include <elf.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "runtime/node/read/reader.h"
#include "runtime/node/read/v8.h"
#include "symbols/unwind/walker.h"

enum {
    BASE = 0x10000000,
    USED = 0x4000, /* the rest is zeros, for the searches that read far */
    SIZE = 0x9000,
    BUILTINS = BASE + 0x1c00,
    BUILTIN_COUNT = 16,
    BUILTIN_ROOM = 64,
    CODE = BASE + 0x2000,
    CODE_ROOM = 128,
    STACK = BASE + 0x3000,
    FRAME = 64,
    RETURN_AT = 16, /* in each piece of code, as are the next */
    EXITS_AT = 40,
    CODE_BYTES = 48,
    TYPES = 200, /* plus its constant's number */
    BASELINE = 10,
    STEPS_MAX = 64,
    FUNCTIONS = 8, /* in the stack as it is made */
};

enum kind {
    ARM64 = 1,
    MAGLEV = 2,
    CALM = 4,
    CHAIN = 8,
    RELEARN = 16, /* the builtins, from the changed tables, which takes most of the time */
};

#include "arena.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static u64 used, meta_map;
static struct v8_layout layout;

/* Those of Node 24, but for the types. */
static const s32 offsets[V8_CONSTANTS] = {
    [TYPE_FIRST_NONSTRING] = 128,
    [MAP_TYPE] = 12,
    [ARRAY_LENGTH] = 8,
    [ARRAY_DATA] = 16,
    [STRING_LENGTH] = 12,
    [STRING_CHARS] = 16,
    [CONS_FIRST] = 16,
    [CONS_SECOND] = 24,
    [SLICED_PARENT] = 16,
    [SLICED_OFFSET] = 24,
    [THIN_ACTUAL] = 16,
    [EXTERNAL_RESOURCE] = 16,
    [FUNCTION_SHARED] = 32,
    [SHARED_SCOPE] = 24,
    [SHARED_SCRIPT] = 40,
    [SHARED_FLAGS] = 56,
    [SCOPE_FIRST_VARIABLE] = 5,
    [SCRIPT_SOURCE] = 8,
    [SCRIPT_NAME] = 16,
    [SCRIPT_LINE_ENDS] = 56,
    [SCRIPT_EVAL_POSITION] = 80,
    [REGEXP_SOURCE] = 32,
    [CODE_HEADER_SIZE] = 32,
    [CODE_START] = 40,
    [CODE_SIZE] = 56,
    [CODE_FLAGS] = 52,
    [CODE_DEOPT_DATA] = 8,
    [KIND_MASK] = 15,
    [KIND_BASELINE] = BASELINE,
    [DEOPT_LITERALS] = 3,
    [DEOPT_ID] = 6,
    [DEOPT_SHARED] = 7,
    [DEOPT_INLININGS] = 8,
    [FRAME_CONTEXT] = -8,
    [FRAME_FUNCTION] = -16,
    [FRAME_BYTECODE] = -32,
    [FRAME_TYPE_WASM] = 4,
};

static u64 put(const void *data, size_t size)
{
    u64 address = put_at(BASE + used, data, size);
    used += size + -size % 8;
    return address;
}

#define PUT(...) put((u64[]){__VA_ARGS__}, sizeof(u64[]){__VA_ARGS__})
#define HIGH(number) ((u64)(number) << 32)
#define OBJECT(type, ...) (PUT(map_of(type), __VA_ARGS__) + 1)
#define TYPED(type, ...) OBJECT(TYPES + (type), __VA_ARGS__)
#define ARRAY(type, ...) TYPED(type, HIGH((sizeof(u64[]){__VA_ARGS__} / 8)), __VA_ARGS__)

/* Each type has its own place, since this is called in the middle of making an object. */
static u64 map_of(unsigned type)
{
    return PUT_AT(BASE + 0x3800 + (type < TYPES ? type : type - TYPES + 64) * 16, meta_map,
                  HIGH(type)) +
           1;
}

static u64 text(const char *string)
{
    return put(string, strlen(string) + 1);
}

static u64 with_bytes(unsigned type, const char *bytes, size_t size)
{
    u64 object = OBJECT(type, HIGH(size));
    put(bytes, size);
    return object;
}

static u64 flat(const char *string)
{
    return with_bytes(8, string, strlen(string));
}

/* It builds a frame, calls, checks, and returns. */
static u64 put_code(u64 start, enum kind kind)
{
    static const u8 x86[] = {0x55, 0x48, 0x89, 0xe5, 0x56, 0x57, 0x50, 0x90,
                             0x90, 0x90, 0x90, 0xe8, 0,    0,    0,    0,
                             0x75, 0x16, 0xc9, 0x41, 0x5a, 0x41, 0x52, 0xc3};
    static const u32 arm64[] = {0xa9bf7bfd, 0x910003fd, 0xd503201f, 0x94000000,
                                0x540000c1, 0x910003bf, 0xa8c17bfd, 0xd65f03c0};
    memset(arena + (start - BASE), 0xcc, BUILTIN_ROOM);
    return put_at(start, kind & ARM64 ? (const void *)arm64 : x86,
                  kind & ARM64 ? sizeof arm64 : sizeof x86);
}

static void make_binary(enum kind kind)
{
    u64 first = text("DeoptimizationEntry_Eager"), interpreter = text("InterpreterEntryTrampoline");
    u64 handler = text("AddWideHandler"), places = PUT(0, 0, 0);
    for (u64 i = 0; i < BUILTIN_COUNT; i++) {
        PUT(HIGH(CODE_BYTES) | i * BUILTIN_ROOM, 0);
        put_code(BUILTINS + i * BUILTIN_ROOM, kind);
    }
    u64 names = BASE + used;
    for (u64 i = 0; i < BUILTIN_COUNT; i++)
        PUT(i == 0 ? first : i == 1 ? interpreter : handler, i < 2, 0);
    u64 variables = PUT(0, 0, 0, 0, 0, 0, 0, places, 1 << 20, BUILTINS);
    struct {
        Elf64_Ehdr header;
        Elf64_Phdr segments[3];
    } head = {
        {.e_phoff = sizeof head.header, .e_phnum = COUNT_OF(head.segments)},
        {{.p_type = PT_LOAD, .p_flags = PF_X, .p_vaddr = BUILTINS, .p_memsz = CODE - BUILTINS},
         {.p_type = PT_LOAD, .p_flags = PF_W, .p_vaddr = variables, .p_memsz = 80},
         {.p_type = PT_GNU_RELRO, .p_vaddr = names, .p_memsz = 8}}};
    put_at(BASE, &head, sizeof head);
}

/* Returns its return address. */
static u64 make_code(u64 index, u64 tier, u64 data, u64 positions, enum kind kind)
{
    u64 start = put_code(CODE + index * CODE_ROOM + 32, kind);
    u64 code = TYPED(TYPE_CODE, data, positions, 0, 0, start, HIGH(tier), CODE_BYTES);
    PUT_AT(start - 32, map_of(TYPES + TYPE_INSTRUCTION_STREAM), code);
    PUT_AT(start + CODE_BYTES, HIGH(1), 0x91, 1 << 8 | RETURN_AT); /* one safepoint */
    return start + RETURN_AT;
}

static u64 make_function(u64 script, u64 number, u64 name, u64 bytecode)
{
    u64 scope =
        TYPED(TYPE_SCOPE_INFO, 1 << 12 | 1 << 14, 0, 0, HIGH(number * 3), HIGH(99), name, 0, name);
    return TYPED(TYPE_SHARED, bytecode, 0, scope, 0, script, 0, HIGH(number));
}

static u64 make_optimised(u64 outer, u64 inner, enum kind kind)
{
    static const char frames[] = "\x0e\x00\x04\x04\x01\x00\x00\x00\x00\x27\x02\x01\x00\x02\x00\x00"
                                 "\x0e\x10\x04\x04\x30";
    u64 translations = with_bytes(TYPES + TYPE_BYTE_ARRAY, frames, sizeof frames - 1);
    u64 positions =
        with_bytes(TYPES + TYPE_BYTE_ARRAY, "\x04\x80\x80\x80\x80\x10", kind & MAGLEV ? 0 : 6);
    u64 literals = ARRAY(TYPE_WEAK_ARRAY, outer | 2, inner | 2),
        wrapper = TYPED(TYPE_SHARED_WRAPPER, outer);
    u64 inlinings = TYPED(TYPE_BYTE_ARRAY, HIGH(16), 0, 1);
    u64 data =
        ARRAY(TYPE_PROTECTED_ARRAY, translations, 0, 0, literals, 0, 0, HIGH(7), wrapper, inlinings,
              HIGH(EXITS_AT), 0, 0, 0, HIGH(16), HIGH(kind & MAGLEV ? EXITS_AT : RETURN_AT));
    return make_code(0, BASELINE + 1, data, positions, kind);
}

/* A builtin, below a regular expression and a function of each tier. Returns the leaf's address. */
static u64 make_heap(enum kind kind)
{
    u64 word = flat("f\r\ng(){}\n"), wide = OBJECT(2, HIGH(2), 0, text("\x3d\xd8\x01\xde"));
    u64 source = OBJECT(1, HIGH(18), word, word), cut = OBJECT(3, HIGH(2), source, HIGH(8));
    u64 thin = OBJECT(5, HIGH(2), wide), bytecodes[3], shareds[3];
    u64 script = TYPED(TYPE_SCRIPT, source, thin, 0, 0, 0, 0, 0, HIGH(5), 0, 0, 0);
    for (u64 i = 0; i < COUNT_OF(shareds); i++) {
        bytecodes[i] = TYPED(TYPE_BYTECODE, i);
        shareds[i] = make_function(script, i, cut, bytecodes[i]);
    }
    PUT_AT(script - 1 + 88, ARRAY(TYPE_WEAK_ARRAY, shareds[0] | 2, shareds[1] | 2, shareds[2] | 2));
    u64 regexp = make_code(2, 0, 0, 0, kind), code = BASE + used - 64 + 1;
    const struct {
        u64 pc, function, bytecode;
    } frames[] = {
        {BUILTINS + 2 * BUILTIN_ROOM + RETURN_AT, 1, 0},
        {regexp, 1, 0},
        {make_optimised(shareds[1], shareds[2], kind), 1, 0},
        {make_code(1, BASELINE, bytecodes[2], 0, kind), 2, 2},
        {BUILTINS + BUILTIN_ROOM + RETURN_AT, 1, 1},
        {BUILTINS + BUILTIN_ROOM + RETURN_AT, kind & CALM ? 1 : 0, 0}, /* its closure is stale */
        {BUILTINS + RETURN_AT, 1, 0},
    };
    u64 data = TYPED(TYPE_REGEXP_DATA, code, cut);
    for (u64 i = 0; i < COUNT_OF(frames); i++) {
        u64 fp = STACK + i * FRAME + 32, closure = OBJECT(0, 0, 0, 0, shareds[frames[i].function]);
        PUT_AT(fp - 32, i == 1 ? 0 : bytecodes[frames[i].bytecode], 0, closure, i ? script : 6,
               fp + FRAME, i + 1 < COUNT_OF(frames) ? frames[i + 1].pc : BASE, data);
    }
    return frames[0].pc;
}

static void change(struct cursor *in, struct walk_frame *frame)
{
    u8 how = cursor_u8(in);
    u16 place = cursor_u16(in), value = cursor_u16(in);
    u64 address = BASE + place % (USED - 8), pointer = BASE + value % USED;
    if (how % 8 < 3)
        put_at(address, &value, how & 8 ? 1 : 2);
    else if (how % 8 < 5)
        PUT_AT(address & ~7ULL, how % 2 ? (u64)(int16_t)value << how / 4 : (pointer & ~7ULL) + 1);
    else if (how % 8 == 5)
        frame->regs.pc = pointer;
    else if (how % 8 == 6)
        cfi_set(&frame->regs, place % frame->arch->register_count, pointer);
    else
        layout.constants[place % V8_CONSTANTS] = (s32)((u32)(int16_t)value << how / 8);
}

/* Returns how many functions it found. */
static size_t walk(struct reading *reading, struct walker walker, enum kind kind)
{
    struct walk_frame *frame = &walker.at;
    size_t count = 0;
    memory_refresh(&reading->memory);
    reading->time = monotonic_ns() + NS_PER_SECOND * 10 * !!(kind & CALM);
    v8_reader.begin(reading, frame);
    enum hook_result result = HOOK_CALLER;
    for (int steps = 0; steps < STEPS_MAX && result == HOOK_CALLER; steps++) {
        reading->function_count = 0;
        frame->interrupted = !steps;
        frame->site.kind = frame->regs.pc >= CODE ? SITE_JIT : SITE_NATIVE;
        if (kind & CHAIN)
            v8_reader.follow(reading, frame);
        result = v8_reader.step(reading, frame);
        count += reading->function_count;
    }
    return count;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct cursor in = cursor_of(data, MIN(size, 1024));
    enum kind kind = cursor_u8(&in);
    kind &= kind >> 4 == 1 ? 31 : 15;
    memset(arena, 0, USED);
    used = 256;
    meta_map = BASE + 0x3800 + (TYPE_MAP + 64) * 16 + 1;
    map_of(TYPES + TYPE_MAP);
    make_binary(kind);

    struct image image = {.kind = IMAGE_ANONYMOUS};
    struct process process = {0};
    ivmap_put(&process.mappings, (struct interval){BASE, BASE + SIZE, 0, &image});
    struct sample sample = {.stack.size = kind & CHAIN ? 4 * FRAME : 8 * FRAME};
    struct walker walker = {.at = {.sample = &sample,
                                   .process = &process,
                                   .arch = kind & ARM64 ? &cfi_arm64 : &cfi_x86_64,
                                   .stack = {STACK, arena + (STACK - BASE), 8 * FRAME},
                                   .regs.pc = make_heap(kind)}};
    for (unsigned i = 0; i < walker.at.arch->register_count; i++)
        cfi_set(&walker.at.regs, i, i == walker.at.arch->fp ? STACK + 32 : STACK);
    struct reading reading = {.memory.fetch = fetch,
                              .layout = &layout,
                              .exports = {.base = BASE, .machine = walker.at.arch->machine}};
    layout = (struct v8_layout){.version = V8_VERSION(13, 6),
                                .operand_counts = "643321343331003311101111111111111111101111121"};
    for (s32 i = 0; i < V8_CONSTANTS; i++)
        layout.constants[i] = offsets[i] ?: TYPES + i;
    struct error err;
    int status = kind & RELEARN ? 0 : v8_find_builtins(&reading, &layout, &err);
    while (cursor_left(&in) > 5)
        change(&in, &walker.at);

    memory_refresh(&reading.memory);
    size_t found = 0;
    status = kind & RELEARN ? v8_find_builtins(&reading, &layout, &err) : status;
    if (status == 0 && v8_reader.attach(&reading, &reading.state, &err) == 0) {
        v8_of(&reading)->has_history = kind & CALM;
        found = walk(&reading, walker, kind);
        /* The last change comes between two walks, as in a live process. */
        change(&in, &walker.at);
        walk(&reading, walker, kind);
    }
    /* Unless the heap as it was made can be walked, the changes reach nothing. */
    if (size == 1 && !(kind & CHAIN) && found != FUNCTIONS)
        abort();
    reading_forget_all(&reading);
    free(reading.state);
    ivmap_free(&process.mappings);
    return 0;
}
