#include "runtime/jvm/read/layout.h"

#include <errno.h>

#include "base/text.h"

enum {
    ENTRIES_MAX = 8192,
    NAME_SIZE = 64,
};

/* A member has a row for each name that it has had. A row with no field is a type's size. */
static const struct spelling {
    enum jvm_member member;
    const char *type;
    const char *field;
} spellings[] = {
    {VM_MAJOR_VERSION, "Abstract_VM_Version", "_vm_major_version"},
    {CODE_CACHE_HEAP, "CodeCache", "_heap"},
    {CODE_CACHE_HEAPS, "CodeCache", "_heaps"},
    {INTERPRETER_CODE, "AbstractInterpreter", "_code"},
    {CALL_STUB_RETURN, "StubRoutines", "_call_stub_return_address"},
    {COLLECTED_HEAP, "Universe", "_collectedHeap"},
    {PERF_MEMORY, "PerfMemory", "_prologue"},
    {FLAGS, "Flag", "flags"},
    {FLAGS, "JVMFlag", "flags"},
    {FLAG_COUNT, "Flag", "numFlags"},
    {FLAG_COUNT, "JVMFlag", "numFlags"},
    {FLAG_NAME, "Flag", "_name"},
    {FLAG_NAME, "JVMFlag", "_name"},
    {FLAG_VALUE, "Flag", "_addr"},
    {FLAG_VALUE, "JVMFlag", "_addr"},
    {ARRAY_LENGTH, "GenericGrowableArray", "_len"},
    {ARRAY_LENGTH, "GrowableArrayBase", "_len"},
    {ARRAY_DATA, "GrowableArray<int>", "_data"},
    {HEAP_MEMORY, "CodeHeap", "_memory"},
    {HEAP_SEGMENT_MAP, "CodeHeap", "_segmap"},
    {HEAP_SEGMENT_SHIFT, "CodeHeap", "_log2_segment_size"},
    {SPACE_START, "VirtualSpace", "_low_boundary"},
    {SPACE_END, "VirtualSpace", "_high_boundary"},
    {BLOCK_USED, "HeapBlock::Header", "_used"},
    {QUEUE_BUFFER, "StubQueue", "_stub_buffer"},
    {QUEUE_SIZE, "StubQueue", "_buffer_limit"},
    {TOTAL_COLLECTIONS, "CollectedHeap", "_total_collections"},
    {BLOB_NAME, "CodeBlob", "_name"},
    {BLOB_SIZE, "CodeBlob", "_size"},
    {BLOB_CODE, "CodeBlob", "_code_offset"},
    {BLOB_CODE, "CodeBlob", "_code_begin"},
    {BLOB_DATA, "CodeBlob", "_data_offset"},
    {BLOB_FRAME_COMPLETE, "CodeBlob", "_frame_complete_offset"},
    {BLOB_FRAME_SIZE, "CodeBlob", "_frame_size"},
    {BLOB_MUTABLE_DATA, "CodeBlob", "_mutable_data"},
    {BLOB_RELOCATION_SIZE, "CodeBlob", "_relocation_size"},
    {NMETHOD_METHOD, "nmethod", "_method"},
    {NMETHOD_METHOD, "CompiledMethod", "_method"},
    {NMETHOD_COMPILE_ID, "nmethod", "_compile_id"},
    {NMETHOD_VERIFIED_ENTRY, "nmethod", "_verified_entry_point"},
    {NMETHOD_VERIFIED_ENTRY, "nmethod", "_verified_entry_offset"},
    {NMETHOD_STUBS, "nmethod", "_stub_offset"},
    {NMETHOD_DEOPT_HANDLER, "nmethod", "_deoptimize_offset"},
    {NMETHOD_DEOPT_HANDLER, "CompiledMethod", "_deopt_handler_begin"},
    {NMETHOD_DEOPT_HANDLER, "nmethod", "_deopt_handler_offset"},
    {NMETHOD_DEOPT_MH_HANDLER, "nmethod", "_deoptimize_mh_offset"},
    {NMETHOD_DEOPT_MH_HANDLER, "CompiledMethod", "_deopt_mh_handler_begin"},
    {NMETHOD_DEOPT_MH_HANDLER, "nmethod", "_deopt_mh_handler_offset"},
    {NMETHOD_ORIGINAL_PC, "nmethod", "_orig_pc_offset"},
    {NMETHOD_IMMUTABLE_DATA, "nmethod", "_immutable_data"},
    {NMETHOD_METADATA, "nmethod", "_metadata_offset"},
    {NMETHOD_SCOPES, "nmethod", "_scopes_data_offset"},
    {NMETHOD_SCOPES, "CompiledMethod", "_scopes_data_begin"},
    {NMETHOD_PCS, "nmethod", "_scopes_pcs_offset"},
    {NMETHOD_DEPENDENCIES, "nmethod", "_dependencies_offset"},
    {PC_OFFSET, "PcDesc", "_pc_offset"},
    {PC_SCOPE, "PcDesc", "_scope_decode_offset"},
    {METHOD_CONST, "Method", "_constMethod"},
    {CONST_POOL, "ConstMethod", "_constants"},
    {CONST_NAME, "ConstMethod", "_name_index"},
    {CONST_SIGNATURE, "ConstMethod", "_signature_index"},
    {POOL_HOLDER, "ConstantPool", "_pool_holder"},
    {POOL_CACHE, "ConstantPool", "_cache"},
    {POOL_LENGTH, "ConstantPool", "_length"},
    {CLASS_NAME, "Klass", "_name"},
    {SYMBOL_LENGTH, "Symbol", "_length"},
    {SYMBOL_BODY, "Symbol", "_body"},
    {SIZE_OF_BLOCK, "HeapBlock", ""},
    {SIZE_OF_PC, "PcDesc", ""},
    {SIZE_OF_POOL, "ConstantPool", ""},
    {SIZE_OF_FLAG, "Flag", ""},
    {SIZE_OF_FLAG, "JVMFlag", ""},
};

static struct jvm_field field_of_type(const char *type)
{
    static const struct {
        const char *ending;
        u8 size;
        bool is_unsigned;
    } narrow[] = {
        {"bool", 1, true},   {"u2", 2, true},       {"unsigned short", 2, true},
        {"int", 4, false},   {"uint16_t", 2, true}, {"int16_t", 2, false},
        {"short", 2, false}, {"u4", 4, true},       {"int32_t", 4, false},
    };
    for (size_t i = 0; i < COUNT_OF(narrow); i++)
        if (ends_with(type, narrow[i].ending))
            return (struct jvm_field){true, narrow[i].is_unsigned, narrow[i].size, 0};
    return (struct jvm_field){.present = true, .size = sizeof(u64)};
}

static u64 exported(struct reading *reading, const char *name)
{
    u64 address = reading_symbol(reading, name);
    return memory_u64(&reading->memory, address);
}

static void read_name(struct memory *memory, u64 at, char name[NAME_SIZE])
{
    u64 address = memory_u64(memory, at);
    name[0] = 0;
    if (address)
        memory_string(memory, address, name, NAME_SIZE);
}

static const struct spelling *find_spelling(const char *type, const char *field)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcmp(spellings[i].type, type) == 0 &&
            (!field || strcmp(spellings[i].field, field) == 0))
            return &spellings[i];
    return NULL;
}

static void read_fields(struct reading *reading, struct jvm_layout *layout)
{
    struct memory *memory = &reading->memory;
    u64 entry = exported(reading, "gHotSpotVMStructs");
    u64 stride = exported(reading, "gHotSpotVMStructEntryArrayStride");
    u64 owner_at = exported(reading, "gHotSpotVMStructEntryTypeNameOffset");
    u64 name_at = exported(reading, "gHotSpotVMStructEntryFieldNameOffset");
    u64 type_at = exported(reading, "gHotSpotVMStructEntryTypeStringOffset");
    u64 static_at = exported(reading, "gHotSpotVMStructEntryIsStaticOffset");
    u64 offset_at = exported(reading, "gHotSpotVMStructEntryOffsetOffset");
    u64 address_at = exported(reading, "gHotSpotVMStructEntryAddressOffset");
    for (int i = 0; i < ENTRIES_MAX && memory_u64(memory, entry + owner_at); i++, entry += stride) {
        char owner[NAME_SIZE], name[NAME_SIZE], type[NAME_SIZE];
        read_name(memory, entry + owner_at, owner);
        if (!find_spelling(owner, NULL))
            continue;
        read_name(memory, entry + name_at, name);
        const struct spelling *spelling = find_spelling(owner, name);
        if (!spelling)
            continue;
        read_name(memory, entry + type_at, type);
        struct jvm_field *field = &layout->fields[spelling->member];
        *field = field_of_type(type);
        field->offset = memory_u32(memory, entry + static_at)
                            ? memory_u64(memory, entry + address_at) - reading->exports.base
                            : memory_u64(memory, entry + offset_at);
    }
}

static void read_sizes(struct reading *reading, struct jvm_layout *layout)
{
    struct memory *memory = &reading->memory;
    u64 entry = exported(reading, "gHotSpotVMTypes");
    u64 stride = exported(reading, "gHotSpotVMTypeEntryArrayStride");
    u64 name_at = exported(reading, "gHotSpotVMTypeEntryTypeNameOffset");
    u64 size_at = exported(reading, "gHotSpotVMTypeEntrySizeOffset");
    for (int i = 0; i < ENTRIES_MAX && memory_u64(memory, entry + name_at); i++, entry += stride) {
        char name[NAME_SIZE];
        read_name(memory, entry + name_at, name);
        const struct spelling *spelling = find_spelling(name, "");
        u64 size = memory_u64(memory, entry + size_at);
        if (spelling && size)
            layout->fields[spelling->member] = (struct jvm_field){.present = true, .offset = size};
    }
}

static bool is_needed(const struct jvm_layout *layout, enum jvm_member member)
{
    switch (member) {
    case CODE_CACHE_HEAP:
    case NMETHOD_DEOPT_MH_HANDLER:
    case FLAGS:
    case FLAG_COUNT:
    case FLAG_NAME:
    case FLAG_VALUE:
    case SIZE_OF_FLAG:
        return false;
    case CODE_CACHE_HEAPS:
        return layout->version > 8;
    case NMETHOD_DEPENDENCIES:
        return layout->version < 23;
    case NMETHOD_IMMUTABLE_DATA:
        return layout->version >= 23;
    case NMETHOD_METADATA:
        return layout->version < 25;
    case BLOB_MUTABLE_DATA:
    case BLOB_RELOCATION_SIZE:
        return layout->version >= 25;
    default:
        return true;
    }
}

static int check(struct reading *reading, struct jvm_layout *layout, struct error *err)
{
    /* The tables are complete long before the JVM makes its interpreter. */
    if (reading->memory.bad || !layout->fields[VM_MAJOR_VERSION].present)
        return fail(err, ENOTSUP, "its JVM does not describe itself");
    if (!layout->fields[INTERPRETER_CODE].present)
        return fail(err, ENOTSUP, "its JVM has no interpreter that we know");
    if (!jvm_get_static(reading, INTERPRETER_CODE))
        return fail(err, EAGAIN, "its JVM has not started");

    /* Up to JDK 8, HotSpot had numbers of its own. */
    s32 major = (s32)jvm_get_static(reading, VM_MAJOR_VERSION);
    layout->version = layout->fields[CODE_CACHE_HEAP].present && major >= 17 ? major - 17 : major;
    if (layout->version < JDK_OLDEST || layout->version > JDK_NEWEST)
        return fail(err, ENOTSUP, "it is JDK %d, and we know %d to %d", layout->version, JDK_OLDEST,
                    JDK_NEWEST);
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        const struct spelling *spelling = &spellings[i];
        if (!layout->fields[spelling->member].present && is_needed(layout, spelling->member))
            return fail(err, ENOTSUP, "its JDK %d does not describe %s::%s", layout->version,
                        spelling->type, spelling->field);
    }
    return 0;
}

int jvm_learn(struct reading *reading, void **result, struct error *err)
{
    if (!reading_symbol(reading, "gHotSpotVMStructs"))
        return fail(err, ENOTSUP, "its JVM is not HotSpot");
    struct jvm_layout *layout = xcalloc(1, sizeof *layout);
    reading->layout = *result = layout;
    read_fields(reading, layout);
    read_sizes(reading, layout);
    return check(reading, layout, err);
}

u64 jvm_get(struct reading *reading, u64 object, enum jvm_member member)
{
    const struct jvm_field *field = jvm_field(reading, member);
    struct memory *memory = &reading->memory;
    u64 at = object + field->offset;
    switch (field->size) {
    case 1:
        return memory_u8(memory, at);
    case 2:
        return field->is_unsigned ? memory_u16(memory, at) : (u64)(int16_t)memory_u16(memory, at);
    case 4:
        return field->is_unsigned ? memory_u32(memory, at) : (u64)memory_s32(memory, at);
    case 8:
        return memory_u64(memory, at);
    default:
        return 0;
    }
}

u64 jvm_get_place(struct reading *reading, u64 object, enum jvm_member member, u64 base)
{
    return jvm_get(reading, object, member) +
           (jvm_field(reading, member)->size == sizeof(u64) ? 0 : base);
}
