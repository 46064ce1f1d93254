#include "record/builtin/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "record/pmu/explain.h"
#include "record/pmu/open.h"

int ring_open(struct ring *ring, int cpu, size_t size, size_t wake_bytes, struct error *err)
{
    struct perf_event_attr attr = pmu_modest_attr(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
    attr.disabled = attr.watermark = attr.use_clockid = 1;
    attr.wakeup_watermark = (u32)wake_bytes;
    attr.clockid = CLOCK_MONOTONIC;
    int fd = pmu_open(&attr, 0, cpu, -1, 0);
    if (fd < 0) {
        pmu_explain_open(&attr, 0, cpu, fd, err);
        return fd;
    }
    size_t page = (size_t)getpagesize();
    u8 *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) {
        pmu_explain_mmap(size, errno, err);
        close(fd);
        return -ENOMEM;
    }
    *ring = (struct ring){.fd = fd, .control = (void *)memory, .data = memory + page, .size = size};
    return 0;
}

void ring_close(struct ring *ring)
{
    if (!ring->control)
        return;
    munmap(ring->control, (size_t)getpagesize() + ring->size);
    close(ring->fd);
    *ring = (struct ring){0};
}

void ring_mark(struct ring *ring)
{
    if (ring->control)
        ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

bool ring_next(struct ring *ring, struct buf *scratch, struct record *record)
{
    if (!ring->control)
        return false;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
    if (ring->tail == ring->head)
        return false;
    /* Records are 8-aligned, so a header is never split. */
    size_t offset = ring->tail & (ring->size - 1), before_end = ring->size - offset;
    if (!record_frame(ring->data + offset, before_end, record)) {
        size_t size = record->size;
        if (!size || size > ring->head - ring->tail) {
            ring->tail = ring->head;
            return false;
        }
        scratch->size = 0;
        buf_add(scratch, ring->data + offset, before_end);
        buf_add(scratch, ring->data, size - before_end);
        record_frame(scratch->data, size, record);
    }
    ring->tail += record->size;
    return true;
}
