/* Gathers what a walk needs to know of a pc in the code cache, once for each. */
#include <elf.h>

#include "runtime/jvm/read/jvm.h"

enum {
    CALL_SIZE_MAX = 8,
    METHOD_REACH = 1024, /* of the code that is read on each side of a pc */
    STUB_REACH = 8192,
};

static bool read_code(struct reading *reading, const struct blob *blob, u64 pc, struct code *code)
{
    u64 reach = blob->kind == BLOB_STUB ? STUB_REACH : METHOD_REACH;
    u64 start = jvm_get_place(reading, blob->start, BLOB_CODE, blob->start);
    u64 end = blob->start + (u32)jvm_get(reading, blob->start, BLOB_DATA);
    if (pc < start || pc > end)
        return false;
    code->start = pc - MIN(pc - start, reach);
    return memory_append(&reading->memory, code->start, pc + MIN(end - pc, reach) - code->start,
                         &code->bytes);
}

static bool follows_call(const struct code *code, u64 pc)
{
    u8 before[CALL_SIZE_MAX] = {0};
    size_t size = MIN(pc - code->start, sizeof before);
    memcpy(before + sizeof before - size, code->bytes.data + (pc - code->start) - size, size);
    if (code->arch->machine == EM_AARCH64)
        return before[7] >> 2 == 0x25 || (before[7] == 0xd6 && before[6] == 0x3f); /* bl, blr */
    return before[3] == 0xe8 || (before[6] == 0xff && before[7] >> 3 == 0x1a);
}

static bool is_deopt_handler(struct reading *reading, u64 blob, u64 pc)
{
    return pc == jvm_get_place(reading, blob, NMETHOD_DEOPT_HANDLER, blob) ||
           pc == jvm_get_place(reading, blob, NMETHOD_DEOPT_MH_HANDLER, blob);
}

/* Fills in all of `place` but its functions. */
static bool describe(struct reading *reading, const struct blob *blob, u64 pc, bool interrupted,
                     struct code *code, struct place *place, struct scopes *scopes)
{
    bool compiled = blob->kind == BLOB_COMPILED;
    /* A call passes through its method's stubs on its way out, and the frame is the caller's. */
    if (compiled && interrupted &&
        pc >= jvm_get_place(reading, blob->start, NMETHOD_STUBS, blob->start)) {
        place->shape = shape_of_none(code->arch);
        return true;
    }
    if (compiled || blob->kind == BLOB_NATIVE)
        scopes->methods[scopes->count++] = jvm_get(reading, blob->start, NMETHOD_METHOD);
    if (compiled && !interrupted) {
        place->deoptimized = is_deopt_handler(reading, blob->start, pc);
        place->original_pc_at = (s32)jvm_get(reading, blob->start, NMETHOD_ORIGINAL_PC);
        if (!place->deoptimized && !jvm_scopes(reading, blob->start, pc, false, NULL, scopes))
            return false;
        place->shape = shape_of_whole(blob);
        place->follows_call = place->deoptimized || scopes->at_safepoint;
        if (place->follows_call && (place->deoptimized || !jvm_of(reading)->describes_every_pc))
            return true;
    }
    if (!read_code(reading, blob, pc, code))
        return false;
    place->follows_call |= follows_call(code, pc);
    place->shape = shape_from_code(reading, blob, code, pc, interrupted);
    /* No inlined method runs without the frame. */
    return !compiled || !place->shape.fp_at ||
           jvm_scopes(reading, blob->start, pc, interrupted, code, scopes);
}

static const struct place *read_place(struct reading *reading, const struct cfi_arch *arch, u64 key,
                                      const struct blob *blob, bool interrupted)
{
    struct place found = {.blob = blob->start, .identity = blob->identity, .kind = blob->kind};
    struct scopes scopes = {0};
    struct code code = {.arch = arch};
    reading->memory.bad = false;
    bool read = describe(reading, blob, key % KEY_LIMIT, interrupted, &code, &found, &scopes);
    buf_free(&code.bytes);
    if (!read || reading->memory.bad || !jvm_blob_remains(reading, blob))
        return NULL;

    u64 functions[INLINING_MAX] = {blob->function};
    size_t count = blob->function != 0;
    for (const struct method *method;
         count < scopes.count && (method = jvm_method(reading, scopes.methods[count]));)
        functions[count++] = method->function;
    found.is_named = count >= scopes.count;
    found.function_count = (u8)count;
    struct place *place = reading_remember(reading, key, sizeof *place + count * sizeof(u64));
    *place = found;
    memcpy(place->functions, functions, count * sizeof(u64));
    return place;
}

const struct place *jvm_place(struct reading *reading, const struct cfi_arch *arch, u64 pc,
                              bool interrupted)
{
    if (pc >= KEY_LIMIT || !jvm_heap_of(jvm_of(reading), pc))
        return NULL;
    u64 key = (interrupted ? KEY_INTERRUPTED : KEY_RETURN) | pc;
    const struct place *place = reading_recall(reading, key);
    const struct blob *blob = place ? jvm_blob(reading, place->blob) : NULL;
    if (blob && blob->identity == place->identity && place->is_named)
        return place;
    reading->memory.bad = false;
    u64 start = jvm_blob_start(reading, pc - !interrupted);
    blob = start ? jvm_blob(reading, start) : NULL;
    return blob ? read_place(reading, arch, key, blob, interrupted) : NULL;
}
