/* HotSpot's reader, on a small JVM that is made up here. The input's first byte chooses its kind,
 * and the rest changes its tables, code, stack and registers, five bytes at a time. */
#include <elf.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "runtime/jvm/read/reader.h"
#include "runtime/read/stack.h"

enum {
    BASE = 0x10000000,
    SIZE = 0x4000,
    CODE = BASE + 0x2000,
    SEGMENT = 128,
    BLOB_ROOM = 4 * SEGMENT,
    BLOB_COUNT = 6,
    HEADER = 16,   /* of a block of the code heap */
    CODE_AT = 160, /* in a blob, as are the next */
    RETURN_AT = 176,
    TABLES_AT = 320,
    STACK = BASE + 0x2f80,
    SNAPSHOT = 0x100,
    STEPS_MAX = 64,
};

enum kind {
    ARM64 = 1,
    JDK_25 = 2,
    DEEP = 4,
    RELEARN = 8, /* from the changed tables, which takes most of the time */
};

#include "arena.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

static u64 used;

/* A place of 0 or more is an offset; static fields lie at BASE less theirs. */
static const struct field {
    const char *owner, *name, *type;
    int place;
    int only; /* in this JDK, or 0 */
} fields[] = {
    {"Abstract_VM_Version", "_vm_major_version", "int", -8, 0},
    {"CodeCache", "_heaps", "*", -16, 0},
    {"AbstractInterpreter", "_code", "*", -24, 0},
    {"StubRoutines", "_call_stub_return_address", "*", -32, 0},
    {"Universe", "_collectedHeap", "*", -40, 0},
    {"PerfMemory", "_prologue", "*", -48, 0},
    {"GrowableArrayBase", "_len", "int", 0, 0},
    {"GrowableArray<int>", "_data", "*", 8, 0},
    {"CodeHeap", "_memory", "*", 0, 0},
    {"CodeHeap", "_segmap", "*", 16, 0},
    {"CodeHeap", "_log2_segment_size", "int", 32, 0},
    {"VirtualSpace", "_low_boundary", "*", 0, 0},
    {"VirtualSpace", "_high_boundary", "*", 8, 0},
    {"HeapBlock::Header", "_used", "bool", 8, 0},
    {"StubQueue", "_stub_buffer", "*", 0, 0},
    {"StubQueue", "_buffer_limit", "int", 8, 0},
    {"CollectedHeap", "_total_collections", "int", 0, 0},
    {"CodeBlob", "_name", "*", 0, 0},
    {"CodeBlob", "_size", "int", 8, 0},
    {"CodeBlob", "_code_offset", "int", 16, 0},
    {"CodeBlob", "_data_offset", "int", 24, 0},
    {"CodeBlob", "_frame_complete_offset", "int16_t", 32, 0},
    {"CodeBlob", "_frame_size", "int", 40, 0},
    {"nmethod", "_method", "*", 48, 0},
    {"nmethod", "_compile_id", "int", 56, 0},
    {"nmethod", "_verified_entry_offset", "u2", 64, 0},
    {"nmethod", "_stub_offset", "int", 72, 0},
    {"nmethod", "_deopt_handler_offset", "int", 80, 0},
    {"nmethod", "_orig_pc_offset", "int", 88, 0},
    {"nmethod", "_scopes_pcs_offset", "int", 96, 0},
    {"nmethod", "_scopes_data_offset", "int", 104, 0},
    {"nmethod", "_dependencies_offset", "int", 104, 17},
    {"nmethod", "_metadata_offset", "int", 112, 17},
    {"CodeBlob", "_relocation_size", "int", 112, 25},
    {"CodeBlob", "_mutable_data", "*", 120, 25},
    {"nmethod", "_immutable_data", "*", 120, 25},
    {"PcDesc", "_pc_offset", "int", 0, 0},
    {"PcDesc", "_scope_decode_offset", "int", 4, 0},
    {"Method", "_constMethod", "*", 0, 0},
    {"ConstMethod", "_constants", "*", 0, 0},
    {"ConstMethod", "_name_index", "u2", 8, 0},
    {"ConstMethod", "_signature_index", "u2", 16, 0},
    {"ConstantPool", "_pool_holder", "*", 0, 0},
    {"ConstantPool", "_cache", "*", 8, 0},
    {"ConstantPool", "_length", "int", 16, 0},
    {"Klass", "_name", "*", 0, 0},
    {"Symbol", "_length", "u2", 0, 0},
    {"Symbol", "_body", "*", 2, 0},
};

static u64 put(const void *data, size_t size)
{
    u64 address = put_at(BASE + used, data, size);
    used += size + -size % 8;
    return address;
}

#define PUT(...) put((u64[]){__VA_ARGS__}, sizeof(u64[]){__VA_ARGS__})

static u64 text(const char *string)
{
    return put(string, strlen(string) + 1);
}

static u64 symbol(const char *string)
{
    char bytes[64] = {(char)strlen(string)};
    memcpy(bytes + 2, string, strlen(string) + 1);
    return put(bytes, 2 + strlen(string));
}

static struct exports make_exports(int version)
{
    u64 rows[COUNT_OF(fields) + 1][5] = {0};
    size_t count = 0;
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++)
        if (!field->only || field->only == version)
            memcpy(rows[count++],
                   (u64[]){text(field->owner), text(field->name), text(field->type),
                           field->place < 0,
                           (u64)(field->place < 0 ? BASE - field->place : field->place)},
                   sizeof *rows);
    const struct {
        const char *name;
        u64 value;
    } exported[] = {
        {"gHotSpotVMStructs", put(rows, sizeof rows)},
        {"gHotSpotVMStructEntryArrayStride", sizeof *rows},
        {"gHotSpotVMStructEntryTypeNameOffset", 0},
        {"gHotSpotVMStructEntryFieldNameOffset", 8},
        {"gHotSpotVMStructEntryTypeStringOffset", 16},
        {"gHotSpotVMStructEntryIsStaticOffset", 24},
        {"gHotSpotVMStructEntryOffsetOffset", 32},
        {"gHotSpotVMStructEntryAddressOffset", 32},
        {"gHotSpotVMTypes",
         PUT(text("HeapBlock"), HEADER, text("PcDesc"), 8, text("ConstantPool"), 24, 0)},
        {"gHotSpotVMTypeEntryArrayStride", 16},
        {"gHotSpotVMTypeEntryTypeNameOffset", 0},
        {"gHotSpotVMTypeEntrySizeOffset", 8},
    };
    Elf64_Sym symbols[COUNT_OF(exported) + 1] = {0};
    u32 hash[COUNT_OF(exported) + 4] = {1, COUNT_OF(symbols), COUNT_OF(exported)};
    for (u32 i = 0; i < COUNT_OF(exported); i++) {
        symbols[i + 1] = (Elf64_Sym){.st_name = (u32)(text(exported[i].name) - BASE),
                                     .st_shndx = 1,
                                     .st_value = PUT(exported[i].value)};
        hash[i + 4] = i;
    }
    return (struct exports){.base = BASE,
                            .symbols = put(symbols, sizeof symbols),
                            .strings = BASE,
                            .hash = put(hash, sizeof hash)};
}

/* Its code builds a frame of 32 bytes, calls, loops past a poll, and returns. */
static u64 make_blob(size_t index, const char *name, const u64 methods[2], enum kind kind)
{
    static const u8 x86[] = {0x55, 0x48, 0x83, 0xec, 0x10, 0x90, 0x90, 0x90, 0x90,
                             0x90, 0x90, 0xe8, 0,    0,    0,    0,    0x85, 0x00,
                             0x75, 0xfc, 0x48, 0x83, 0xc4, 0x10, 0x5d, 0xc3};
    static const u32 arm64[] = {0xd10083ff, 0xa9017bfd, 0xd503201f, 0x94000000, 0xb940001f,
                                0x54ffffe1, 0xa9417bfd, 0x910083ff, 0xd65f03c0};
    u64 blob = PUT_AT(CODE + index * BLOB_ROOM, 0, 1) + HEADER;
    u64 pcs = TABLES_AT + 16, scopes = pcs + 24;
    PUT_AT(blob, text(name), BLOB_ROOM - HEADER, CODE_AT, TABLES_AT, 8, 4, methods[0], index, 0,
           TABLES_AT - 16, TABLES_AT - 8, 0, pcs, scopes, TABLES_AT, blob);
    put_at(blob + CODE_AT, kind & ARM64 ? (const void *)arm64 : x86,
           kind & ARM64 ? sizeof arm64 : sizeof x86);
    PUT_AT(blob + TABLES_AT, methods[0], methods[1], UINT32_MAX, 3ULL << 32 | (RETURN_AT - CODE_AT),
           INT32_MAX, 0x0201010000 + (kind & JDK_25 ? 0x0101010100 : 0));
    return blob;
}

static u64 make_counters(void)
{
    static const char *const names[] = {"sun.gc.collector.1.lastEntryTime",
                                        "java.cls.unloadedClasses", "sun.rt.createVmBeginTime",
                                        "sun.os.hrt.frequency"};
    u64 start = PUT(0xc0c0feca, 0, 0, COUNT_OF(names) << 32 | 32);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        u64 entry = PUT(32ULL << 32 | 72, 0, 24, i == 3 ? NS_PER_SECOND : i == 2, 0, 0, 0, 0, 0);
        put_at(entry + 32, names[i], strlen(names[i]));
    }
    return start;
}

/* A stub, called by two methods in one compiled frame, called by an interpreted one. */
static void make_jvm(struct reading *reading, struct walk_frame *frame, enum kind kind)
{
    static const char *const names[BLOB_COUNT] = {"Interpreter",      "StubRoutines",
                                                  "nmethod",          "native nmethod",
                                                  "I2C/C2I adapters", "vtable chunks"};
    memset(arena, 0, sizeof arena);
    used = 64;
    int version = kind & JDK_25 ? 25 : 17;
    reading->exports = make_exports(version);
    reading->exports.machine = frame->arch->machine;
    u64 pool = PUT(PUT(symbol("a/B+0x1")), 7, 4, 0, symbol("f"), symbol("g"), symbol("([ILa/B;)V"));
    u64 methods[] = {PUT(PUT(pool, 1, 3)), PUT(PUT(pool, 2, 3))}, blobs[BLOB_COUNT];
    u8 segments[4 * BLOB_COUNT];
    for (size_t i = 0; i < COUNT_OF(segments); i++)
        segments[i] = i % 4;
    for (size_t i = 0; i < BLOB_COUNT; i++)
        blobs[i] = make_blob(i, names[i], methods, kind);
    u64 heap = PUT(CODE, CODE + BLOB_COUNT * BLOB_ROOM, put(segments, sizeof segments), 0, 7);
    PUT_AT(BASE + 8, (u64)version, PUT(1, PUT(heap)), PUT(blobs[0] + CODE_AT, 64),
           blobs[1] + RETURN_AT + 4, PUT(0), make_counters());

    u64 fp = STACK + 0x90, entry = fp + 0x100;
    PUT_AT(STACK, 0, 0, fp, blobs[2] + RETURN_AT, 0, 0, fp, blobs[0] + CODE_AT);
    PUT_AT(fp - 56, 7, 7, 0, 0, methods[0], STACK + 64, fp + 16, entry, blobs[1] + RETURN_AT + 4);
    PUT_AT(entry, 0, 1);
    frame->regs.pc = blobs[1] + RETURN_AT;
    for (unsigned i = 0; i < frame->arch->register_count; i++)
        cfi_set(&frame->regs, i, i == frame->arch->fp ? fp : STACK);
    frame->stack =
        (struct cfi_stack){STACK, arena + (STACK - BASE), kind & DEEP ? SNAPSHOT : 4 * SNAPSHOT};
}

static void change(struct cursor *in, struct walk_frame *frame)
{
    u8 how = cursor_u8(in);
    u16 place = cursor_u16(in), value = cursor_u16(in);
    u64 address = BASE + place % (SIZE - 8), pointer = BASE + value % SIZE;
    if (how % 4 == 0)
        put_at(address, &value, how & 4 ? 1 : 2);
    else if (how % 4 == 1)
        PUT_AT(address & ~7ULL, how & 4 ? (u64)(int16_t)value << how / 4 : pointer);
    else if (how % 4 == 2)
        frame->regs.pc = pointer;
    else
        cfi_set(&frame->regs, place % frame->arch->register_count, pointer);
}

/* Returns how many functions it found. */
static size_t walk(struct reading *reading, struct walk_frame frame)
{
    struct stack_copy copy = {0};
    size_t count = 0;
    memory_refresh(&reading->memory);
    reading->time = monotonic_ns();
    hotspot_reader.begin(reading, &frame);
    enum hook_result result = HOOK_CALLER;
    for (int steps = 0; steps < STEPS_MAX && result == HOOK_CALLER; steps++) {
        reading->function_count = 0;
        reading->memory.bad = false;
        frame.interrupted = !steps;
        stack_extend(&copy, reading, &frame);
        result = hotspot_reader.step(reading, &frame);
        count += reading->function_count;
    }
    buf_free(&copy.bytes);
    return count;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
    struct cursor in = cursor_of(data, MIN(size, 1024));
    enum kind kind = cursor_u8(&in);
    kind &= kind >> 4 == 1 ? 15 : 7;
    struct reading reading = {.memory.fetch = fetch};
    struct walk_frame frame = {.serial = 1, .arch = kind & ARM64 ? &cfi_arm64 : &cfi_x86_64};
    make_jvm(&reading, &frame, kind);
    static void *unchanged[RELEARN];
    void *layout = NULL, *state = NULL;
    struct error err;
    if (!unchanged[kind % RELEARN])
        hotspot_reader.learn(&reading, &unchanged[kind % RELEARN], &err);
    reading.layout = unchanged[kind % RELEARN];
    while (cursor_left(&in) > 5)
        change(&in, &frame);

    memory_refresh(&reading.memory);
    size_t found = 0;
    if ((!(kind & RELEARN) || hotspot_reader.learn(&reading, &layout, &err) == 0) &&
        hotspot_reader.attach(&reading, &state, &err) == 0) {
        found = walk(&reading, frame);
        /* The last change comes between two walks, as in a live process. */
        change(&in, &frame);
        walk(&reading, frame);
    }
    /* Unless the JVM as it was made can be walked, the changes reach nothing. */
    if (size == 1 && found != 5)
        abort();
    reading_forget_all(&reading);
    free(layout);
    free(state);
    return 0;
}
