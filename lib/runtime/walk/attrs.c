#include "runtime/walk/attrs.h"

#include "base/cursor.h"
#include "runtime/script/carry.h"

struct perf_event_attr stackwalk_walked_attr(struct perf_event_attr attr)
{
    if (!stackwalk_has_snapshots(&attr))
        return attr;
    script_unmark_attr(&attr);
    attr.sample_type &= ~(u64)(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER);
    attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr.sample_regs_user = 0;
    attr.sample_stack_user = 0;
    attr.exclude_callchain_user = 0;
    return attr;
}

/* `in` runs over bytes of our own. */
static void change_attr(struct cursor *in, size_t size)
{
    u8 *bytes = (u8 *)cursor_take(in, size);
    if (!bytes || size < PERF_ATTR_SIZE_VER3)
        return;
    struct perf_event_attr attr = {0};
    memcpy(&attr, bytes, PERF_ATTR_SIZE_VER3);
    attr = stackwalk_walked_attr(attr);
    memcpy(bytes, &attr, PERF_ATTR_SIZE_VER3);
}

void stackwalk_copy_description(struct buf *out, const struct record *record)
{
    buf_add(out, record->data, record->size);
    struct cursor in = cursor_of(out->data + out->size - record->size, record->size);
    cursor_take(&in, RECORD_HEADER_SIZE);
    if (record->type == RECORD_ATTR) {
        change_attr(&in, cursor_left(&in));
    } else if (cursor_u64(&in) == FEATURE_EVENT_DESC) {
        u32 count = cursor_u32(&in);
        u32 attr_size = cursor_u32(&in);
        for (; count && !in.bad; count--) {
            change_attr(&in, attr_size);
            u32 id_count = cursor_u32(&in);
            cursor_take(&in, cursor_u32(&in)); /* the name */
            cursor_array(&in, id_count, sizeof(u64));
        }
    }
}
