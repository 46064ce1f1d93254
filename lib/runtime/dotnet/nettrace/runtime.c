/* The leading fields of the runtime's common events, which later versions only add to. */
#include "runtime/dotnet/nettrace/types.h"

static const char *const layouts[] = {
    [1] = "GCStart Count:u Depth:u Reason:u Type:u",
    [2] = "GCEnd Count:u Depth:u",
    [3] = "GCRestartEEEnd",
    [4] = ("GCHeapStats Gen0Size:U Gen0Promoted:U Gen1Size:U Gen1Promoted:U Gen2Size:U "
           "Gen2Promoted:U LargeSize:U LargePromoted:U"),
    [7] = "GCRestartEEBegin",
    [8] = "GCSuspendEEEnd",
    [9] = "GCSuspendEEBegin Reason:u Count:u",
    [10] = "GCAllocationTick Amount:u Kind:u Instance:h Amount64:U TypeID:p TypeName:s",
    [13] = "GCFinalizersEnd Count:u",
    [14] = "GCFinalizersBegin",
    [15] = "BulkType Count:u",
    [21] = "GCBulkSurvivingObjectRanges Index:u Count:u",
    [22] = "GCBulkMovedObjectRanges Index:u Count:u",
    [23] = "GCGenerationRange Generation:b Start:p Used:U Reserved:U",
    [35] = "GCTriggered Reason:u",
    [50] = "ThreadPoolWorkerThreadStart Active:u Retired:u",
    [51] = "ThreadPoolWorkerThreadStop Active:u Retired:u",
    [54] = "ThreadPoolWorkerThreadAdjustmentSample Throughput:d",
    [55] = "ThreadPoolWorkerThreadAdjustment AverageThroughput:d NewCount:u Reason:u",
    [57] = "ThreadPoolWorkerThreadWait Active:u Retired:u",
    [70] = "ThreadCreating ID:p",
    [71] = "ThreadRunning ID:p",
    [80] = "ExceptionThrown Type:s Message:s Address:p HResult:x",
    [81] = "ContentionStart Flags:b",
    [85] = "ThreadCreated ManagedThreadID:X AppDomainID:X Flags:x Index:u OSThreadID:u",
    [91] = "ContentionStop Flags:b Instance:h DurationNs:d",
    [141] = "MethodLoad MethodID:X ModuleID:X Start:X Size:u",
    [143] = ("MethodLoadVerbose MethodID:X ModuleID:X Start:X Size:u Token:x Flags:x Namespace:s "
             "Name:s Signature:s"),
    [145] = ("MethodJittingStarted MethodID:X ModuleID:X Token:x ILSize:u Namespace:s Name:s "
             "Signature:s"),
    [152] = "ModuleLoad ModuleID:X AssemblyID:X Flags:x Reserved:u Path:s",
    [154] = "AssemblyLoad AssemblyID:X AppDomainID:X BindingID:X Flags:x Name:s",
    [250] = "ExceptionCatchStart Address:X MethodID:X Method:s",
    [251] = "ExceptionCatchStop",
    [252] = "ExceptionFinallyStart Address:X MethodID:X Method:s",
    [253] = "ExceptionFinallyStop",
    [254] = "ExceptionFilterStart Address:X MethodID:X Method:s",
    [255] = "ExceptionFilterStop",
    [256] = "ExceptionThrownStop",
};

const char *runtime_event_layout(u32 id)
{
    return id < COUNT_OF(layouts) ? layouts[id] : NULL;
}

enum field_type runtime_field_type(char letter)
{
    static const enum field_type types[128] = {
        ['b'] = FIELD_U8,     ['h'] = FIELD_U16,     ['u'] = FIELD_U32,
        ['U'] = FIELD_U64,    ['x'] = FIELD_HEX32,   ['X'] = FIELD_HEX64,
        ['d'] = FIELD_DOUBLE, ['p'] = FIELD_POINTER, ['s'] = FIELD_STRING,
    };
    return types[letter & 0x7f];
}
