/* Learns V8's layout from its v8dbg_ symbols. */
#include "runtime/node/read/layout.h"

#include <elf.h>
#include <errno.h>
#include <stdio.h>

enum {
    NEEDED = -3
};

/* Not all that is read is exported, so each branch of V8 has been tried. A line of Node keeps one.
 */
static const struct {
    unsigned version;
    const char *operand_counts;
} branches[] = {
    {V8_VERSION(10, 2), NULL},                                            /* Node 18 */
    {V8_VERSION(11, 3), NULL},                                            /* 20 */
    {V8_VERSION(12, 4), "5333213432103311111111111111111101111121"},      /* 22 */
    {V8_VERSION(13, 6), "643321343331003311101111111111111111101111121"}, /* 24 */
    {V8_VERSION(14, 1), "643321343331003311101111111111111111101111121"}, /* 25 */
    {V8_VERSION(14, 6), "643321343331003311101111111111111111101111121"}, /* 26 */
};

/* A symbol's name has the field's C++ type in it, so it changes more often than the field does.
 * `otherwise` is for the versions that export none of the names. */
static const struct {
    const char *names[3];
    s32 otherwise;
} sources[V8_CONSTANTS] = {
    [TYPE_BYTECODE] = {{"type_BytecodeArray__BYTECODE_ARRAY_TYPE"}, NEEDED},
    [TYPE_CODE] = {{"type_Code__CODE_TYPE"}, NEEDED},
    [TYPE_DEBUG_INFO] = {{"type_DebugInfo__DEBUG_INFO_TYPE"}, V8_ABSENT},
    [TYPE_FIRST_NONSTRING] = {{"FirstNonstringType"}, NEEDED},
    [TYPE_FIXED_ARRAY] = {{"type_FixedArray__FIXED_ARRAY_TYPE"}, NEEDED},
    [TYPE_INSTRUCTION_STREAM] = {{"type_InstructionStream__INSTRUCTION_STREAM_TYPE"}, V8_ABSENT},
    [TYPE_INTERPRETER_DATA] = {{"type_InterpreterData__INTERPRETER_DATA_TYPE"}, V8_ABSENT},
    [TYPE_MAP] = {{"type_Map__MAP_TYPE"}, NEEDED},
    [TYPE_ODDBALL] = {{"type_Oddball__ODDBALL_TYPE"}, NEEDED},
    [TYPE_PROTECTED_ARRAY] = {{"type_ProtectedFixedArray__PROTECTED_FIXED_ARRAY_TYPE"}, V8_ABSENT},
    [TYPE_TRUSTED_ARRAY] = {{"type_TrustedFixedArray__TRUSTED_FIXED_ARRAY_TYPE"}, V8_ABSENT},
    [TYPE_BYTE_ARRAY] = {{"type_ByteArray__BYTE_ARRAY_TYPE"}, NEEDED},
    [TYPE_TRUSTED_BYTE_ARRAY] = {{"type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"}, V8_ABSENT},
    [TYPE_REGEXP_DATA] = {{"type_IrRegExpData__IR_REG_EXP_DATA_TYPE"}, V8_ABSENT},
    [TYPE_SCOPE_INFO] = {{"type_ScopeInfo__SCOPE_INFO_TYPE"}, NEEDED},
    [TYPE_SCRIPT] = {{"type_Script__SCRIPT_TYPE"}, NEEDED},
    [TYPE_SHARED] = {{"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}, NEEDED},
    [TYPE_SHARED_WRAPPER] = {{"type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE"},
                             V8_ABSENT},
    [TYPE_WEAK_ARRAY] = {{"type_WeakFixedArray__WEAK_FIXED_ARRAY_TYPE"}, NEEDED},

    [MAP_TYPE] = {{"class_Map__instance_type__uint16_t"}, NEEDED},
    [ARRAY_LENGTH] = {{"class_FixedArrayBase__length__SMI"}, NEEDED},
    [ARRAY_DATA] = {{"class_FixedArray__data__uintptr_t"}, NEEDED},
    [STRING_LENGTH] = {{"class_String__length__int32_t"}, 12},
    [STRING_CHARS] = {{"class_SeqOneByteString__chars__char"}, 16},
    [CONS_FIRST] = {{"class_ConsString__first__String"}, 16},
    [CONS_SECOND] = {{"class_ConsString__second__String"}, 24},
    [SLICED_PARENT] = {{"class_SlicedString__parent__String"}, 16},
    [SLICED_OFFSET] = {{"class_SlicedString__offset__SMI"}, 24},
    [THIN_ACTUAL] = {{"class_ThinString__actual__String"}, 16},
    [EXTERNAL_RESOURCE] = {{"class_ExternalString__resource__Object"}, 16},
    [FUNCTION_SHARED] = {{"class_JSFunction__shared__SharedFunctionInfo"}, NEEDED},
    [SHARED_SCOPE] = {{"class_SharedFunctionInfo__name_or_scope_info__Object",
                       "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
                       "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"},
                      NEEDED},
    [SHARED_SCRIPT] = {{"class_SharedFunctionInfo__script_or_debug_info__HeapObject",
                        "class_SharedFunctionInfo__script__Tagged_HeapObject_"},
                       NEEDED},
    [SHARED_FLAGS] = {{"class_SharedFunctionInfo__flags__int"}, NEEDED},
    [SCOPE_FIRST_VARIABLE] = {{"scopeinfo_idx_first_vars"}, NEEDED},
    [SCRIPT_SOURCE] = {{"class_Script__source__Object"}, NEEDED},
    [SCRIPT_NAME] = {{"class_Script__name__Object"}, NEEDED},
    [SCRIPT_LINE_ENDS] = {{"class_Script__line_ends__Object"}, NEEDED},
    [SCRIPT_EVAL_POSITION] = {{"class_Script__eval_from_position__SMI"}, NEEDED},
    [REGEXP_SOURCE] = {{"class_JSRegExp__source__Object"}, 32},

    [CODE_HEADER_SIZE] = {{"class_InstructionStream__instruction_start__uintptr_t",
                           "class_Code__instruction_start__uintptr_t"},
                          NEEDED},
    [CODE_START] = {{"class_Code__instruction_start__Address"}, 40},
    [CODE_SIZE] = {{"class_Code__instruction_size__int"}, 56},
    [CODE_FLAGS] = {{"class_Code__flags__uint32_t"}, 48},
    [CODE_DEOPT_DATA] = {{"class_Code__deoptimization_data__FixedArray"}, 8},
    [KIND_MASK] = {{"CodeKindFieldMask"}, NEEDED},
    [KIND_BASELINE] = {{"CodeKindBaseline"}, NEEDED},
    [DEOPT_LITERALS] = {{"DeoptimizationDataLiteralArrayIndex"}, 2},
    [DEOPT_ID] = {{"DeoptimizationDataOptimizationIdIndex"}, 5},
    [DEOPT_SHARED] = {{"DeoptimizationDataSharedFunctionInfoIndex",
                       "DeoptimizationDataWrappedSharedFunctionInfoIndex"},
                      6},
    [DEOPT_INLININGS] = {{"DeoptimizationDataInliningPositionsIndex"}, 7},

    [FRAME_CONTEXT] = {{"off_fp_context"}, NEEDED},
    [FRAME_FUNCTION] = {{"off_fp_function"}, NEEDED},
    [FRAME_BYTECODE] = {{"off_fp_bytecode_array"}, NEEDED},
    [FRAME_TYPE_WASM] = {{"frametype_WasmFrame"}, V8_ABSENT},
};

static s32 exported(struct reading *reading, const char *prefix, const char *name, s32 otherwise)
{
    char whole[128];
    snprintf(whole, sizeof whole, "%s%s", prefix, name);
    u64 address = reading_symbol(reading, whole);
    return address ? memory_s32(&reading->memory, address) : otherwise;
}

static int read_constants(struct reading *reading, struct v8_layout *layout, struct error *err)
{
    for (size_t i = 0; i < V8_CONSTANTS; i++) {
        s32 value = sources[i].otherwise;
        for (size_t k = 0; k < COUNT_OF(sources[i].names) && sources[i].names[k]; k++)
            value = exported(reading, "v8dbg_", sources[i].names[k], value);
        if (value == NEEDED)
            return fail(err, ENOTSUP, "its V8 does not export 'v8dbg_%s'", sources[i].names[0]);
        layout->constants[i] = value;
    }
    if (layout->constants[TYPE_INSTRUCTION_STREAM] == V8_ABSENT)
        layout->constants[CODE_DEOPT_DATA] = 16;
    return 0;
}

int v8_learn(struct reading *reading, void **learnt, struct error *err)
{
    struct v8_layout *layout = *learnt = xcalloc(1, sizeof *layout);
    if (reading->exports.machine != EM_X86_64 && reading->exports.machine != EM_AARCH64)
        return fail(err, ENOTSUP, "V8's frames are known only on x86-64 and arm64");
    u32 major = (u32)exported(reading, "_ZN2v88internal7Version", "6major_E", 0);
    u32 minor = (u32)exported(reading, "_ZN2v88internal7Version", "6minor_E", 0);
    layout->version = V8_VERSION(major, minor);
    if (!major)
        return fail(err, ENOTSUP, "its V8 does not export its version");
    size_t branch = 0;
    while (branch < COUNT_OF(branches) && branches[branch].version != layout->version)
        branch++;
    if (branch == COUNT_OF(branches))
        return fail(
            err, ENOTSUP,
            "its V8 is version %u.%u, and only those of Node 18, 20, 22 and 24 to 26 are known",
            major, minor);
    layout->operand_counts = branches[branch].operand_counts;
    if (exported(reading, "v8dbg_", "TaggedSize", 0) != sizeof(u64))
        return fail(err, ENOTSUP, "its V8 was built with pointer compression");
    int status = read_constants(reading, layout, err);
    return status < 0 ? status : v8_find_builtins(reading, layout, err);
}
