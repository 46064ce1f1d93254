/* CPython, by reading its frames, or else through the trampolines that 3.12 and later can put
 * between them. */
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "runtime/binary.h"
#include "runtime/launch/settings.h"
#include "runtime/process/advice.h"
#include "runtime/python/read/reader.h"
#include "runtime/python/trampoline.h"

#define TAG "py::"

enum {
    FIRST_WITH_MAP = 312
};

static bool is_file(const char *path)
{
    return binary_is_named(path, "python") || binary_is_named(path, "libpython");
}

static enum file_role role_of_file(const char *path)
{
    return is_file(path) ? FILE_INTERPRETER : FILE_FOREIGN;
}

static bool prepare_launch(const struct launch *launch)
{
    (void)launch;
    if (*launch_value("PYTHONPERFSUPPORT") || *launch_value("PYTHON_PERF_JIT_SUPPORT"))
        return false;
    /* The perf map, not the jitdump, whose buffered end is lost if Python dies of a signal. */
    setenv("PYTHONPERFSUPPORT", "1", 1);
    return true;
}

/* As 312; or 0 if the name holds none. */
static long version_in_name(const char *path)
{
    const char *name = strstr(path_leaf(path), "python");
    char *rest = NULL;
    long major = name ? strtol(name + strlen("python"), &rest, 10) : 0;
    if (rest && *rest == '.' && isdigit((u8)rest[1]))
        return major * 100 + strtol(rest + 1, NULL, 10);
    return 0;
}

static bool has_trampolines(const char *path)
{
    return version_in_name(path) >= FIRST_WITH_MAP;
}

/* By its version where the file's name has one, and else by whether it knows the setting. */
static bool is_too_old(const struct jit_process *process, const struct inspection *inspection)
{
    if (version_in_name(inspection->binary->path))
        return !has_trampolines(inspection->binary->path);
    char found[BINARY_TEXT_SIZE];
    return !jit_binary_text(process, inspection, "PYTHONPERFSUPPORT", found);
}

static bool command_asks_for_log(struct inspection *inspection)
{
    const char *before = "";
    WORDS_EACH(word, &inspection->command)
    {
        if (strstr(word, "-Xperf") || (strcmp(before, "-X") == 0 && starts_with(word, "perf")))
            return true;
        before = word;
    }
    return false;
}

static void inspect(struct jit_process *process, struct inspection *inspection)
{
    if (is_too_old(process, inspection))
        process->obstacle = OBSTACLE_TOO_OLD;
    process->logs_by_launch &= !command_asks_for_log(inspection);
}

/* "py::FUNCTION:FILE" */
static bool spells(const char *name)
{
    return starts_with(name, TAG);
}

static bool shorten(const char *name, struct short_name *parts)
{
    const char *function = name + strlen(TAG);
    const char *colon = strchr(function, ':');
    if (!colon || colon == function)
        return false;
    buf_add(&parts->function, function, colon - function);
    buf_puts(&parts->file, colon + 1);
    return true;
}

static const struct jit_advice advice[] = {
    {OBSTACLE_TOO_OLD, "jit-too-old",
     "its frames were not read, and before 3.12 Python cannot list its functions",
     "record with --recorder ptrace or with BPF, on Python 3.9 or later; or run it on 3.12 or "
     "later, with PYTHONPERFSUPPORT=1"},
    {0},
};

static const struct lock_rule locks[] = {
    /* Only the interpreter's lock is made of condition variables. */
    {.pattern = "*pthread_cond_*wait*", .kind = LOCK_IF_OWN},
    {.pattern = "?waiting for the GIL?", .kind = LOCK_SHARED_WORD},
    {.pattern = "take_gil*", .kind = LOCK_SHARED_WORD},
    {.pattern = "drop_gil*", .kind = LOCK_SHARED_WORD},
    /* Queues, events and joins are made of the same locks that programs use. */
    {.pattern = "PyThread_acquire_lock*", .kind = LOCK_IF_SCRIPT},
    {.pattern = "_PyMutex_LockTimed*", .kind = LOCK_IF_SCRIPT},
    {.pattern = "py::*/threading.py", .kind = LOCK_IDLE},
    {.pattern = "py::*/queue.py", .kind = LOCK_IDLE},
    {.pattern = "py::_worker:*/concurrent/futures/thread.py", .kind = LOCK_IDLE},
    {.pattern = "_queue_SimpleQueue_get*", .kind = LOCK_IDLE},
    {.pattern = "*/_queue.*", .kind = LOCK_IDLE},
    {0},
};

const struct runtime runtime_python = {
    .name = "python",
    .language = "Python",
    .exports = (const char *const[]){"Py_Initialize", NULL},
    .is_file = is_file,
    .role_of_file = role_of_file,
    .prepare_launch = prepare_launch,
    .logs_if_launched = has_trampolines,
    .inspect = inspect,
    .walk = &python_trampoline_hook,
    .locks = locks,
    .roots = (const char *const[]){"Py_RunMain", "py::main:*", NULL},
    .reader = &python_reader,
    .spells = spells,
    .shorten = shorten,
    .names_fix = "start it with PYTHONPERFSUPPORT=1, on Python 3.12 or later",
    .advice = advice,
};
