/* Turns the counts into problems, each with its cause and its fix. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "report/verdict/memory.h"
#include "report/verdict/verdict.h"

/* Every recording has a few odd samples, such as those of a process that is just starting. */
enum {
    BRIEF_THREADS_LEAST = 100,
    SAMPLES_A_THREAD_LEAST = 4, /* half a sample lost in each is then a ninth of all */
    GOOD_PERCENT = 95,
    WORTH_SAYING_PERCENT = 2,
    WORTH_SAYING_SAMPLES = 3,
    MODULES_SHOWN = 3,
};

/* A cause reads "N% of samples" `before` MODULES `after`; without `after`, it names no modules. */
static const struct remedy {
    const char *code;
    const char *before;
    const char *after;
    const char *fix;
} remedies[FLAW_COUNT] = {
    [UNNAMED_STRIPPED] = {"stripped", "have no name: they are in stripped code of ", "",
                          "give the debug files to 'collect view --symbols DIR', or set "
                          "DEBUGINFOD_URLS; 'collect check' lists the build-ids"},
    [UNNAMED_MISSING] = {"missing-symbols", "have no name: the symbols of ", " were not kept",
                         "run 'collect merge TRACE' where those files are, or give it --root DIR "
                         "or --pid PID"},
    [UNNAMED_JIT] = {"jit-unnamed", "have no name: they are in code made at run time, in ", "", ""},
    [UNNAMED_KERNEL] = {"kernel-symbols", "have no name: the kernel's symbols could not be read",
                        NULL,
                        "record with CAP_SYSLOG and kernel.kptr_restrict below 2, or run 'collect "
                        "merge TRACE' as root on that host before it restarts"},
    [UNNAMED_UNMAPPED] = {"unmapped", "have no name: no recorded mapping holds their address", NULL,
                          "record as a user who can read the process's /proc/PID/maps; if records "
                          "were lost, lower --rate"},
    [UNNAMED_GUEST] = {"guest", "have no name: they are inside a virtual machine", NULL,
                       "record inside the guest"},
    [BROKEN_NO_CHAIN] = {"no-stacks", "were recorded without a stack", NULL,
                         "record with 'collect start', or give 'perf record' the option -g"},
    [BROKEN_NOT_WALKED] = {"not-walked", "hold a stack snapshot that has not been walked", NULL,
                           "pass the recording through 'idinject | stackwalk' first"},
    [BROKEN_KERNEL_ONLY] = {"broken-stacks",
                            "have only kernel frames, and none that is known to start a thread",
                            NULL,
                            "record with CAP_SYSLOG, so that kernel frames have names, and with "
                            "user stacks"},
    [BROKEN_CHAIN_LIMIT] =
        {"deep-stacks", "have a stack cut at the kernel's limit on depth, in ", "",
         "raise it with 'sysctl kernel.perf_event_max_stack=512' on the host, or "
         "record with --stacks dwarf"},
    [BROKEN_FRAME_POINTER] = {"broken-stacks", "have a stack that breaks in ",
                              ", for want of frame pointers",
                              "record with --stacks dwarf, or build with -fno-omit-frame-pointer"},
    [BROKEN_RUNTIME] = {"broken-stacks", "have a stack that breaks in ",
                        ", at a frame that its runtime's rules cannot step over",
                        "record with --recorder builtin and --stacks auto"},
    [BROKEN_ALT_STACK] = {"broken-stacks",
                          "have a stack that ends at a signal handler on an alternate stack, in ",
                          "",
                          "build with -fno-omit-frame-pointer, and record with --recorder builtin, "
                          "which goes on by frame pointers"},
    [BROKEN_SKIPPED] = {"broken-stacks",
                        "have a stack that lacks a caller, or may: it leads through code that "
                        "keeps no frame pointer, or back from C into a runtime's own stack",
                        NULL,
                        "record with --recorder builtin and --stacks auto; if it was, build that "
                        "code with frame pointers or unwind tables"},
    [BROKEN_SNAPSHOT] = {"deep-stacks", "have a stack deeper than its snapshot, cut in ", "",
                         "build with -fno-omit-frame-pointer, and record with --recorder builtin, "
                         "which goes on by frame pointers, or with --stacks fp"},
    [BROKEN_REPORTED] = {"deep-stacks", "have a stack deeper than their runtime reports", NULL,
                         "read them from the leaf, with --format top: only their outermost "
                         "callers are missing"},
    [BROKEN_NO_CFI] = {"broken-stacks", "have a stack that breaks in ",
                       ", which has neither unwind tables nor frame pointers",
                       "build it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer"},
    [BROKEN_FAULT] = {"broken-stacks", "have a stack that breaks in ",
                      ", at bad unwind tables or a stack that the program switched",
                      "build it with -fno-omit-frame-pointer, and record with --stacks fp"},
};

static bool alike(const struct shortfall *a, const struct shortfall *b)
{
    return a->flaw == b->flaw && a->runtime == b->runtime;
}

static bool is_first_of_its_kind(const struct verdict *verdict, const struct shortfall *entry)
{
    const struct shortfall *first = verdict->shortfalls;
    while (!alike(first, entry))
        first++;
    return first == entry;
}

/* `first`, with the samples and the weight of all that are like it. */
static struct shortfall sum_alike(const struct verdict *verdict, const struct shortfall *first)
{
    struct shortfall sum = *first;
    while (++first < verdict->shortfalls + verdict->shortfall_count) {
        if (alike(first, &sum)) {
            sum.samples += first->samples;
            sum.weight += first->weight;
        }
    }
    return sum;
}

static bool worth_saying(const struct verdict *verdict, const struct shortfall *sum, double percent)
{
    return verdict_share(verdict, sum->weight) >= percent &&
           sum->samples >= MIN(WORTH_SAYING_SAMPLES, verdict->samples);
}

static void list_modules(const struct verdict *verdict, const struct shortfall *first,
                         struct buf *out)
{
    size_t count = 0;
    for (size_t i = 0; i < verdict->shortfall_count; i++) {
        const struct shortfall *next = &verdict->shortfalls[i];
        if (alike(next, first) && count++ < MODULES_SHOWN)
            buf_printf(out, "%s%s", count > 1 ? ", " : "", path_leaf(next->module));
    }
    if (count > MODULES_SHOWN)
        buf_printf(out, " and %zu more", count - MODULES_SHOWN);
}

/* A stage that saw the process knows the cause better than the counts do. */
static bool already_explained(const struct verdict *verdict, enum flaw flaw, bool jit_noted)
{
    if (flaw == UNNAMED_JIT || flaw == BROKEN_RUNTIME)
        return jit_noted;
    return flaw == UNNAMED_KERNEL && verdict_has_problem(verdict, remedies[flaw].code);
}

static const char *debug_files_fix(const char *module)
{
    const struct runtime *owner;
    return runtime_file_role(module, &owner) == FILE_NATIVE ? owner->debug_files_fix : NULL;
}

static void explain(struct verdict *verdict, const struct shortfall *first)
{
    struct remedy remedy = remedies[first->flaw];
    const struct runtime *runtime = first->runtime;
    char *in_runtime = NULL;
    if (first->flaw == UNNAMED_JIT) {
        remedy.fix = runtime && runtime->names_fix ? runtime->names_fix : runtime_plain.names_fix;
    } else if (flaw_is_of_names(first->flaw) && verdict_fact(verdict, "text")) {
        remedy = (struct remedy){
            "missing-symbols", "have no name in the text: they are in ", "",
            "record with 'collect start', or run 'perf script' again where the symbols are"};
    } else if (first->flaw == UNNAMED_STRIPPED && debug_files_fix(first->module)) {
        remedy.fix = debug_files_fix(first->module);
    } else if (first->flaw == BROKEN_RUNTIME && runtime && runtime->stacks_fix) {
        in_runtime = xformat("have a stack that breaks in %s code", runtime->language);
        remedy = (struct remedy){remedy.code, in_runtime, NULL, runtime->stacks_fix};
    } else if (first->flaw == BROKEN_SKIPPED && runtime && runtime->stacks_fix) {
        remedy.fix = runtime->stacks_fix;
    } else if (first->flaw == BROKEN_SNAPSHOT && runtime) {
        remedy.fix = "record with --recorder builtin and --stacks auto; if it was, try --recorder "
                     "ptrace, whose snapshots are larger";
    }

    struct buf cause = {0};
    buf_printf(&cause, "%.1f%% of samples %s", verdict_share(verdict, first->weight),
               remedy.before);
    if (remedy.after) {
        list_modules(verdict, first, &cause);
        buf_puts(&cause, remedy.after);
    }
    verdict_add_problem(verdict, remedy.code, buf_cstr(&cause), remedy.fix);
    buf_free(&cause);
    free(in_runtime);
}

/* When a share is poor, its largest cause is always told, and the others if they matter. */
static void explain_shortfalls(struct verdict *verdict, bool of_names, bool jit_noted)
{
    double good = of_names ? verdict->named : verdict->whole;
    if (verdict_share(verdict, good) >= GOOD_PERCENT)
        return;
    double least = 0;
    for (size_t i = 0; i < verdict->shortfall_count; i++) {
        const struct shortfall *first = &verdict->shortfalls[i];
        if (flaw_is_of_names(first->flaw) != of_names || !is_first_of_its_kind(verdict, first))
            continue;
        struct shortfall sum = sum_alike(verdict, first);
        if (worth_saying(verdict, &sum, least) &&
            !already_explained(verdict, first->flaw, jit_noted))
            explain(verdict, &sum);
        least = WORTH_SAYING_PERCENT;
    }
}

static void add_counted(struct verdict *verdict, const char *code, u64 count, const char *what,
                        const char *fix)
{
    char *cause = xformat("%" PRIu64 " %s", count, what);
    if (count && !verdict_has_problem(verdict, code))
        verdict_add_problem(verdict, code, cause, fix);
    free(cause);
}

static void explain_gaps(struct verdict *verdict)
{
    add_counted(verdict, "lost", verdict->lost, "samples were lost: the recorder fell behind",
                "lower --rate, or raise --buffer-size");
    add_counted(verdict, "throttled", verdict->throttled_busy ? verdict->throttled : 0,
                "times the kernel throttled sampling, so busy moments are under-counted",
                "lower --rate, or raise kernel.perf_event_max_sample_rate on the host");
    add_counted(verdict, "damaged", verdict->unreadable, "samples are damaged, and were left out",
                "copy the recording again, or record again");
    if (reader_truncated(verdict->reader) && !verdict_has_problem(verdict, "truncated"))
        verdict_add_problem(verdict, "truncated",
                            "the recording is cut short: only its whole records were read",
                            "copy it again; or record again, and let the recorder end by itself");
}

/* An event that follows threads begins a new period in each, and the rest of the last is lost. */
static void explain_brief_threads(struct verdict *verdict)
{
    u64 brief = MIN(verdict->begun_threads, verdict->ended_threads);
    if (verdict_samples_by_thread(verdict) && brief >= BRIEF_THREADS_LEAST &&
        brief * SAMPLES_A_THREAD_LEAST > verdict->samples)
        add_counted(verdict, verdict->samples ? "brief-threads" : "no-samples", brief,
                    "threads or processes began and ended with few samples or none, so their work "
                    "is under-counted: each is first sampled after a whole period",
                    "record with --cgroup or --container, which sample by processor, or raise "
                    "--rate");
}

void verdict_advise(struct verdict *verdict)
{
    if (!verdict->reader) {
        verdict_check_accounts(verdict);
        return;
    }
    const char *recorder = verdict_recorder(verdict);
    bool jit_noted = verdict_has_problem(verdict, "jit-");
    if (verdict_is_of_memory(verdict))
        verdict_check_memory(verdict);
    else
        explain_brief_threads(verdict);
    if (!verdict->samples && !verdict_has_problem(verdict, "no-samples"))
        verdict_explain_silence(verdict);
    else if (recorder && strcmp(recorder, "ptrace") == 0 &&
             !verdict_has_problem(verdict, "approximate"))
        verdict_add_problem(verdict, "approximate",
                            "the samples are approximate: ptrace took them, with no kernel frames",
                            "allow perf_event_open; 'collect doctor' says how");
    explain_gaps(verdict);
    verdict_check_accounts(verdict);
    explain_shortfalls(verdict, true, jit_noted);
    explain_shortfalls(verdict, false, jit_noted);
}
