#include "record/leftovers.h"

#include <stdlib.h>
#include <time.h>
#include <xxhash.h>

#include "base/text.h"
#include "stream/sideband.h"
#include "symbols/store/prune.h"

#define IN_FLIGHT_MAX (5 * NS_PER_SECOND)

static u64 hash_of(const char *hex_id)
{
    return XXH3_64bits(hex_id, strlen(hex_id));
}

void leftovers_see(void *context, const struct record *record)
{
    struct leftovers *leftovers = context;
    struct mmap_record mmap = {0};
    struct comm_record comm;
    struct task_record task;
    struct build_id_record entry = {0};
    if (mmap_parse(record, &mmap))
        map_put(&leftovers->pids, (u32)mmap.pid);
    else if (comm_parse(record, &comm))
        map_put(&leftovers->pids, (u32)comm.pid);
    else if (task_parse(record, &task))
        map_put(&leftovers->pids, (u32)task.pid);
    else if (!build_id_parse(record, &entry))
        return;
    char hex[BUILD_ID_HEX_SIZE] = "";
    build_id_hex(mmap.id.size ? &mmap.id : &entry.id, hex);
    map_put(&leftovers->ids, hash_of(hex));
}

static bool is_mapped(void *context, const char *hex_id)
{
    return map_find(&((struct leftovers *)context)->ids, hash_of(hex_id));
}

static bool is_note_needed(void *context, const char *line)
{
    static const char about_pid[] = "fact\tcontainer\t";
    return !starts_with(line, about_pid) ||
           map_find(&((struct leftovers *)context)->pids,
                    (u32)strtol(line + strlen(about_pid), NULL, 10));
}

void leftovers_clear(struct leftovers *leftovers)
{
    u64 now = clock_ns(CLOCK_REALTIME);
    if (now - leftovers->cleared_at >= IN_FLIGHT_MAX) {
        if (leftovers->store)
            store_prune(leftovers->store, leftovers->cleared_at, is_mapped, leftovers);
        notes_sift(&leftovers->notes, is_note_needed, leftovers);
        leftovers->cleared_at = now;
    }
    leftovers_free(leftovers);
}

void leftovers_free(struct leftovers *leftovers)
{
    map_free(&leftovers->pids);
    map_free(&leftovers->ids);
}
