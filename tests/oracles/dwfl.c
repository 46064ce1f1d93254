/* Holds stackwalk's frames to those of libdwfl, which unwinds the same snapshots from the binaries
 * themselves. For a recording of one program.
 * Usage: dwfl SNAPSHOTS WALKED   Prints "AGREE DIFFER", and each difference on stderr. */
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "stream/reader.h"
#include "stream/sample.h"
#include "stream/sideband.h"
#include "symbols/unwind/regs.h"

enum {
    DEPTH_MAX = 512
};

struct chain {
    size_t length;
    u64 frames[DEPTH_MAX];
};

static struct sample snapshot;

static pid_t next_thread(Dwfl *dwfl, void *unused, void **thread)
{
    (void)dwfl, (void)unused;
    if (*thread)
        return 0;
    *thread = &snapshot;
    return 1;
}

static bool read_memory(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word, void *unused)
{
    (void)dwfl, (void)unused;
    u64 offset = address - u64_at(snapshot.regs, UNWIND_REG_SP);
    *word = 0;
    if (offset >= snapshot.stack.size || snapshot.stack.size - offset < sizeof *word)
        return offset > (u64)-128; /* a slot that an epilogue has popped */
    memcpy(word, snapshot.stack.data + offset, sizeof *word);
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *unused)
{
    (void)unused;
#ifdef __aarch64__
    Dwarf_Word words[32];
    memcpy(words, snapshot.regs, sizeof words);
#else
    static const u8 places[] = {0, 3, 2, 1, 4, 5, 6, 7, 12, 13, 14, 15, 16, 17, 18, 19, 8};
    Dwarf_Word words[COUNT_OF(places)];
    for (size_t i = 0; i < COUNT_OF(places); i++)
        words[i] = u64_at(snapshot.regs, places[i]);
#endif
    dwfl_thread_state_register_pc(thread, u64_at(snapshot.regs, UNWIND_REG_PC));
    return dwfl_thread_state_registers(thread, 0, COUNT_OF(words), words);
}

static int add_frame(Dwfl_Frame *frame, void *argument)
{
    struct chain *chain = argument;
    Dwarf_Addr pc;
    if (chain->length == DEPTH_MAX || !dwfl_frame_pc(frame, &pc, NULL))
        return DWARF_CB_ABORT;
    chain->frames[chain->length++] = pc;
    return DWARF_CB_OK;
}

static int find_no_debug_file(Dwfl_Module *module, void **user, const char *name, Dwarf_Addr base,
                              const char *file, const char *link, GElf_Word crc, char **path)
{
    (void)module, (void)user, (void)name, (void)base, (void)file, (void)link, (void)crc, (void)path;
    return -1;
}

/* Every process on a kernel has the same vdso. */
static const char *copy_vdso(size_t size)
{
    static char path[32];
    FILE *copy = tmpfile();
    if (!copy || !fwrite((void *)getauxval(AT_SYSINFO_EHDR), size, 1, copy) || fflush(copy))
        exit(2);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(copy));
    return path;
}

static Dwfl *load_modules(const char *path)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = find_no_debug_file};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .memory_read = read_memory,
                                                  .set_initial_registers = set_registers};
    Dwfl *dwfl = dwfl_begin(&callbacks);
    struct reader *reader = reader_open(path, NULL);
    struct record record;
    struct mmap_record mmap;
    while (reader && reader_next(reader, &record, NULL) == READ_RECORD) {
        if (!mmap_parse(&record, &mmap) || mmap.pid < 0 || mmap.misc & PERF_RECORD_MISC_MMAP_DATA)
            continue;
        const char *file = strcmp(mmap.path, "[vdso]") == 0 ? copy_vdso(mmap.length) : mmap.path;
        dwfl_report_elf(dwfl, mmap.path, file, -1, mmap.start - mmap.pgoff, false);
    }
    if (!reader || dwfl_report_end(dwfl, NULL, NULL) ||
        !dwfl_attach_state(dwfl, NULL, 1, &threads, NULL))
        exit(2);
    reader_close(reader);
    return dwfl;
}

static struct reader *open_sorted(const char *path)
{
    struct reader *reader = reader_open(path, NULL);
    if (!reader)
        exit(2);
    reader_sort(reader);
    return reader;
}

static bool next_sample(struct reader *reader, struct sample *sample)
{
    struct record record;
    while (reader_next(reader, &record, NULL) == READ_RECORD)
        if (record.type == PERF_RECORD_SAMPLE)
            return sample_parse(&record, sample);
    return false;
}

static void print_chain(const char *whose, const struct chain *chain)
{
    fputs(whose, stderr);
    for (size_t i = 0; i < chain->length; i++)
        fprintf(stderr, " %" PRIx64, chain->frames[i]);
    fputc('\n', stderr);
}

static bool follows_sigreturn(Dwfl *dwfl, u64 address)
{
    Dwarf_Addr bias;
    Dwarf_Frame *frame = NULL;
    bool signal = false;
    Dwarf_CFI *cfi = dwfl_module_eh_cfi(dwfl_addrmodule(dwfl, address), &bias);
    if (cfi && dwarf_cfi_addrframe(cfi, address - bias - 1, &frame) == 0)
        dwarf_frame_info(frame, NULL, NULL, &signal);
    free(frame);
    return signal;
}

static bool agrees(Dwfl *dwfl, const struct sample *walked)
{
    struct chain ours = {0}, theirs = {0};
    for (struct frames frames = frames_of(walked); ours.length < DEPTH_MAX && frames_next(&frames);)
        if (!frames.kernel)
            ours.frames[ours.length++] = frames.address;
    dwfl_getthread_frames(dwfl, 1, add_frame, &theirs);
    if (memcmp(&ours, &theirs, sizeof ours) == 0)
        return true;
    /* A thread inside rt_sigreturn is just past the trampoline's row, and libdwfl gives up. */
    if (theirs.length == 1 && ours.frames[0] == theirs.frames[0] &&
        follows_sigreturn(dwfl, theirs.frames[0]))
        return true;
    print_chain("stackwalk:", &ours);
    print_chain("libdwfl:  ", &theirs);
    return false;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    Dwfl *dwfl = load_modules(argv[1]);
    struct reader *before = open_sorted(argv[1]), *after = open_sorted(argv[2]);
    unsigned counts[2] = {0};
    for (struct sample walked; next_sample(before, &snapshot);) {
        if (!next_sample(after, &walked) || walked.who.time != snapshot.who.time)
            return 1;
        if (snapshot.regs)
            counts[agrees(dwfl, &walked)]++;
    }
    printf("%u %u\n", counts[true], counts[false]);
    return 0;
}
