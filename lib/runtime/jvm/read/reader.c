#include "runtime/jvm/read/reader.h"

#include <elf.h>
#include <errno.h>

#include "base/text.h"
#include "runtime/jvm/read/jvm.h"

enum {
    FLAGS_MAX = 4096,
    NAME_SIZE = 64,
};

static void add_heap(struct reading *reading, u64 heap)
{
    struct jvm *jvm = jvm_of(reading);
    u64 memory = heap + jvm_field(reading, HEAP_MEMORY)->offset;
    u64 segment_map = heap + jvm_field(reading, HEAP_SEGMENT_MAP)->offset;
    jvm->heaps[jvm->heap_count++] = (struct code_heap){
        .start = jvm_get(reading, memory, SPACE_START),
        .end = jvm_get(reading, memory, SPACE_END),
        .segment_map = jvm_get(reading, segment_map, SPACE_START),
        .segment_shift = jvm_get(reading, heap, HEAP_SEGMENT_SHIFT) % 32,
    };
}

static void find_heaps(struct reading *reading)
{
    if (jvm_field(reading, CODE_CACHE_HEAP)->present) {
        add_heap(reading, jvm_get_static(reading, CODE_CACHE_HEAP));
        return;
    }
    u64 array = jvm_get_static(reading, CODE_CACHE_HEAPS);
    u64 count = jvm_get(reading, array, ARRAY_LENGTH), items = jvm_get(reading, array, ARRAY_DATA);
    for (u64 i = 0; i < MIN(count, CODE_HEAPS_MAX); i++)
        add_heap(reading, memory_u64(&reading->memory, items + i * sizeof(u64)));
}

static bool flag_is_set(struct reading *reading, const char *wanted)
{
    u64 flag = jvm_get_static(reading, FLAGS), count = jvm_get_static(reading, FLAG_COUNT);
    for (u64 i = 0; i < MIN(count, FLAGS_MAX); i++) {
        char name[NAME_SIZE];
        u64 address = jvm_get(reading, flag, FLAG_NAME);
        if (address && memory_string(&reading->memory, address, name, sizeof name) &&
            strcmp(name, wanted) == 0)
            return memory_u8(&reading->memory, jvm_get(reading, flag, FLAG_VALUE)) == 1;
        flag += jvm_field(reading, SIZE_OF_FLAG)->offset;
    }
    return false;
}

static bool is_in_blob(struct reading *reading, u64 pc, const char *prefix)
{
    char name[NAME_SIZE];
    u64 start = jvm_blob_start(reading, pc);
    return start && jvm_blob_name(reading, start, name, sizeof name) && starts_with(name, prefix);
}

static int attach(struct reading *reading, void **state, struct error *err)
{
    if (reading->exports.machine != EM_X86_64 && reading->exports.machine != EM_AARCH64)
        return fail(err, ENOTSUP, "HotSpot's frames are known only on x86-64 and arm64");
    struct jvm *jvm = xcalloc(1, sizeof *jvm);
    reading->state = *state = jvm;
    u64 queue = jvm_get_static(reading, INTERPRETER_CODE);
    jvm->call_stub_return = jvm_get_static(reading, CALL_STUB_RETURN);
    if (!queue || !jvm->call_stub_return)
        return fail(err, EAGAIN, "its JVM has not started");
    jvm->interpreter_start = jvm_get(reading, queue, QUEUE_BUFFER);
    jvm->interpreter_end = jvm->interpreter_start + jvm_get(reading, queue, QUEUE_SIZE);
    find_heaps(reading);
    if (!is_in_blob(reading, jvm->interpreter_start, "Interpreter") ||
        !is_in_blob(reading, jvm->call_stub_return, "StubRoutines") || reading->memory.bad)
        return fail(err, ENOTSUP, "the code cache of its JDK %d is not as it describes it",
                    jvm_version(reading));
    jvm->describes_every_pc = flag_is_set(reading, "DebugNonSafepoints");
    return 0;
}

static void begin(struct reading *reading, const struct walk_frame *leaf)
{
    (void)leaf;
    struct jvm *jvm = jvm_of(reading);
    jvm->java_callee_pc = 0;
    if (reading->time > jvm->reclaims.checked)
        reclaims_check(&jvm->reclaims, reading);
}

const struct runtime_reader hotspot_reader = {.learn = jvm_learn,
                                              .attach = attach,
                                              .begin = begin,
                                              .step = jvm_step,
                                              .follow = jvm_follow,
                                              .deep_stacks = true};
