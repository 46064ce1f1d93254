#include "runtime/process/advice.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/notes.h"

/* The last row is for any other obstacle. */
static const struct jit_advice usual[] = {
    {OBSTACLE_READ_ONLY, "jit-read-only", "it has no writable folder for its log",
     "give it a writable /tmp (in Kubernetes, an emptyDir)"},
    {OBSTACLE_GAPS, "jit-gaps", "its log lacks code that it ran",
     "have it flush its log after each method, and check that its /tmp has room"},
    {OBSTACLE_UNWALKED, "jit-unwalked", "its stacks end inside the interpreter",
     "record with '--stacks dwarf'; in a pipe of your own, add stackwalk after idinject"},
    {OBSTACLE_NO_SWITCH, "jit-restart", "it logs its functions only if started to", NULL},
    {OBSTACLE_NONE, "jit-no-log", "no perf map or jitdump of it lists that code", NULL},
};

struct jit_advice jit_find_advice(const struct runtime *runtime, enum jit_obstacle obstacle)
{
    const struct jit_advice *row = runtime->advice;
    while (row && row->code && row->obstacle != obstacle)
        row++;
    if (!row || !row->code)
        for (row = usual; row < usual + COUNT_OF(usual) - 1 && row->obstacle != obstacle;)
            row++;
    return (struct jit_advice){obstacle, row->code, row->why,
                               row->fix ? row->fix : runtime->names_fix};
}

static void note(const struct runtime *runtime, const struct jit_advice *advice, const char *who)
{
    bool is_partial = advice->obstacle == OBSTACLE_GAPS || advice->obstacle == OBSTACLE_UNLISTED;
    char *cause = xformat("%s%s code of %s has no names: %s", is_partial ? "some " : "",
                          runtime->language, who, advice->why);
    note_problem(advice->code, cause, advice->fix);
    free(cause);
}

void jit_advise_names(const struct runtime *runtime, enum jit_obstacle obstacle, const char *who)
{
    struct jit_advice advice = jit_find_advice(runtime, obstacle);
    note(runtime, &advice, who);
}

int jit_explain(const struct jit_process *process, struct error *err)
{
    struct jit_advice advice = jit_find_advice(process->runtime, process->obstacle);
    fail(err, ENOTSUP, "cannot wake %s (pid %d): %s", process->stat.comm, process->pid, advice.why);
    error_fix(err, "%s", advice.fix);
    return -ENOTSUP;
}

static char *failure_path(const char *store, pid_t pid)
{
    return xformat("%s/jit-failure-%d", store, pid);
}

void jit_keep_failure(const char *store, pid_t pid, const struct error *failure)
{
    char *path = failure_path(store, pid);
    struct atomic_file file;
    unlink(path);
    if (failure && make_dirs(store, 0700) == 0 && atomic_open(&file, path, 0600, NULL) == 0) {
        write_all(file.fd, failure->text, strlen(failure->text) + 1);
        write_all(file.fd, failure->fix, strlen(failure->fix) + 1);
        atomic_commit(&file, NULL);
    }
    free(path);
}

bool jit_has_failure(const char *store, pid_t pid)
{
    char *path = failure_path(store, pid);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

bool jit_advise_failure(const char *store, pid_t pid, const struct runtime *runtime,
                        const char *who)
{
    char *path = failure_path(store, pid);
    struct buf text = {0};
    read_file(path, sizeof(struct error), &text);
    struct cursor in = cursor_of(text.data, text.size);
    struct jit_advice advice = {.code = "jit-wake", .why = cursor_string(&in)};
    advice.fix = cursor_string(&in);
    if (!in.bad)
        note(runtime, &advice, who);
    buf_free(&text);
    free(path);
    return !in.bad;
}

void jit_advise_frame_pointers(const struct runtime *runtime, const char *who)
{
    char *cause = xformat("%s callers are missing from the stacks of %s: its compiled code keeps "
                          "no frame pointers",
                          runtime->language, who);
    note_problem(JIT_FRAME_POINTERS_CODE, cause, runtime->stacks_fix);
    free(cause);
}

void jit_advise_contest(const char *who)
{
    char *cause = xformat("JIT code of %s is unnamed, or may be misnamed, at addresses that were "
                          "used again: a perf map has no times",
                          who);
    note_problem("jit-reused", cause,
                 "record with 'collect start', which follows the map as it grows, or have the "
                 "runtime write a jitdump");
    free(cause);
}
