/* A live stage's table, under ever new processes of ever new programs. */
#include "stream/tasks.h"
#include "check.h"

enum {
    VETERAN = 1,
    NEWCOMERS = 20000,
    START = 0x400000,
};

static void apply(struct tasks *tasks, struct buf *encoded)
{
    struct record record;
    CHECK(record_frame(encoded->data, encoded->size, &record));
    record.event = NULL;
    record.time = 0;
    tasks_apply(tasks, &record);
    buf_free(encoded);
}

static void begin(struct tasks *tasks, s32 pid, const char *name)
{
    struct buf out = {0};
    struct sample_id who = {.pid = pid, .tid = pid};
    comm_encode(&out, NULL, &who, &(struct comm_record){pid, pid, false, name});
    apply(tasks, &out);
    struct mmap_record mmap = {.misc = PERF_RECORD_MISC_USER,
                               .pid = pid,
                               .tid = pid,
                               .start = START,
                               .length = 4096,
                               .inode = (u64)pid,
                               .path = name};
    mmap_encode(&out, NULL, &who, &mmap);
    apply(tasks, &out);
}

static void end(struct tasks *tasks, s32 pid)
{
    struct buf out = {0};
    task_encode(&out, NULL, &(struct sample_id){0}, PERF_RECORD_EXIT, 0,
                &(struct task_record){pid, VETERAN, pid, VETERAN, 0});
    apply(tasks, &out);
}

static const struct image *image_of(struct tasks *tasks, s32 pid)
{
    return ivmap_find(&tasks_thread(tasks, pid, pid)->process->mappings, START)->value;
}

int main(void)
{
    struct tasks *tasks = tasks_new();
    begin(tasks, VETERAN, "/veteran");
    const struct image *veteran = image_of(tasks, VETERAN);
    for (s32 pid = VETERAN + 1; pid < NEWCOMERS; pid++) {
        char name[16];
        snprintf(name, sizeof name, "/new%d", pid);
        begin(tasks, pid, name);
        if (tasks_sweep_is_due(tasks))
            tasks_sweep(tasks);
        CHECK_STR(tasks_thread(tasks, pid, pid)->comm, name);
        CHECK_STR(image_of(tasks, pid)->path, name);
        CHECK_EQ(image_of(tasks, pid)->index, pid - VETERAN);
        CHECK(tasks_image_count(tasks) < NEWCOMERS / 8);
        end(tasks, pid);
    }
    CHECK(image_of(tasks, VETERAN) == veteran);
    CHECK_STR(veteran->path, "/veteran");
    CHECK_STR(tasks_thread(tasks, VETERAN, VETERAN)->process->comm, "/veteran");

    /* It still waits for its id, and is still found by its identity. */
    struct buf out = {0};
    struct build_id id = {.size = 20, .bytes = {7}};
    build_id_encode(&out, &(struct build_id_record){PERF_RECORD_MISC_USER, id, "/veteran"});
    apply(tasks, &out);
    CHECK(build_id_equal(&veteran->id, &id));
    begin(tasks, VETERAN, "/veteran");
    CHECK(image_of(tasks, VETERAN) == veteran);
    tasks_free(tasks);
    return 0;
}
