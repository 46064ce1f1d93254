/* A kernel function that is interrupted at its first byte keeps its own name. A call that is its
 * function's last instruction keeps that function's. */
#include <unistd.h>

#include "check.h"
#include "report/profile/locate.h"
#include "stream/sideband.h"
#include "symbols/store/store.h"

#define TEXT 0xffffffff81000000

static const char symbols[] = "ffffffff81000000 T _text\n"
                              "ffffffff81000100 T earlier\n"
                              "ffffffff81000200 t later\n"
                              "ffffffff81000300 T asm_common_interrupt\n"
                              "ffffffff81000400 T el1h_64_irq\n"
                              "ffffffff81000500 T el1h_64_irq_handler\n"
                              "ffffffff81000600 T leaf\n"
                              "ffffffff81000700 T _etext\n";

static struct profile profile;
static struct tasks *tasks;
static struct locator *locator;

/* Of the frame at the start of `later`, below one that is at `middle`. */
static const char *name_below(u64 middle)
{
    u64 chain[] = {PERF_CONTEXT_KERNEL, TEXT + 0x610, TEXT + middle, TEXT + 0x200};
    struct sample sample = {.chain = chain, .chain_length = COUNT_OF(chain)};
    size_t depth;
    const u32 *frames =
        locator_frames(locator, tasks_thread(tasks, 7, 7)->process, &sample, &depth);
    CHECK_EQ(depth, 3);
    return profile.functions[profile.locations[frames[2]].function].name;
}

int main(void)
{
    char store[] = "/tmp/traps.XXXXXX";
    struct build_id id = build_id_of("a kernel's build-id.", BUILD_ID_MAX);
    struct atomic_file file;
    struct error err;
    CHECK(mkdtemp(store) && store_begin(store, &id, STORE_KALLSYMS, &file, &err) == 0);
    CHECK(store_end(&file, write_all(file.fd, symbols, strlen(symbols)), &err) == 0);

    struct buf bytes = {0};
    mmap_encode(&bytes, NULL, &(struct sample_id){0},
                &(struct mmap_record){.misc = PERF_RECORD_MISC_KERNEL,
                                      .pid = -1,
                                      .start = TEXT,
                                      .length = 0x700,
                                      .pgoff = TEXT,
                                      .id = id,
                                      .path = "[kernel.kallsyms]_text"});
    struct record record = record_view(&bytes, NULL);
    struct load_options options = {.symbols.store = store};
    tasks = tasks_new();
    tasks_apply(tasks, &record);
    locator = locator_new(&profile, tasks, &options);
    /* The second time, the frames are known. */
    for (int time = 0; time < 2; time++) {
        CHECK_STR(name_below(0x510), "earlier");
        CHECK_STR(name_below(0x310), "later");
        CHECK_STR(name_below(0x410), "later");
    }

    char *path = store_path(store, &id, STORE_KALLSYMS);
    for (char *slash; remove(path) == 0 && (slash = strrchr(path, '/')) >= path + strlen(store);)
        *slash = '\0';
    free(path);
    buf_free(&bytes);
    return 0;
}
