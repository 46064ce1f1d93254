#include "record/perf/perfpick.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

/* Among equals a real program beats a wrapper script, and then the first one found. */
static u64 standing(const struct perfpick_candidate *candidate)
{
    return candidate->problem ? UINT64_MAX : candidate->rank + candidate->script;
}

static void sort_candidates(struct perfpick_candidates *all)
{
    for (size_t i = 1; i < all->count; i++) {
        struct perfpick_candidate moving = all->list[i];
        size_t at = i;
        for (; at && standing(&all->list[at - 1]) > standing(&moving); at--)
            all->list[at] = all->list[at - 1];
        all->list[at] = moving;
    }
}

/* Leaves the best candidate first. */
static void try_candidates(struct perfpick_candidates *all, const struct perfpick_request *request)
{
    u64 deadline = monotonic_ns() + request->limit_ns;
    for (size_t i = 0; i < all->count; i++)
        child_start(&all->list[i].run, (const char *[]){all->list[i].path, "--version", NULL});
    for (size_t i = 0; i < all->count; i++) {
        child_finish(&all->list[i].run, deadline);
        perfpick_rank(&all->list[i], request->release);
    }
    sort_candidates(all);
    for (size_t i = 0; *request->features && i < all->count; i++) {
        perfpick_try_features(&all->list[i], request->features, request->limit_ns);
        if (!all->list[i].problem && !request->try_all)
            break;
    }
    sort_candidates(all);
}

static int explain_none(const struct perfpick_candidates *all,
                        const struct perfpick_request *request, bool named, struct error *err)
{
    const struct perfpick_candidate *best = all->list;
    int code = all->count && best->run.error == ETIMEDOUT ? ETIMEDOUT : ENOENT;
    if (!all->count) {
        fail(err, code, "no perf is installed");
    } else if (named) {
        fail(err, code, "cannot use $PERF, '%s': %s", best->path, best->problem);
        error_fix(err, "set PERF to a working perf, or unset it");
        return -code;
    } else {
        fail(err, code, "no usable perf: '%s': %s%s", best->path, best->problem,
             all->count > 1 && !request->try_all ? " (--list shows the others)" : "");
    }
    char *command = perfpick_install_command(request->root, request->release);
    error_fix(err, "%s", command);
    free(command);
    return -code;
}

int perfpick(const struct perfpick_request *request, struct perfpick_candidates *all,
             struct error *err)
{
    signal(SIGCHLD, SIG_DFL);
    const char *name = getenv("PERF");
    bool named = name && *name;
    if (named)
        perfpick_add_named(name, all);
    else
        perfpick_search(request->root, all);
    try_candidates(all, request);
    return all->count && !all->list[0].problem ? 0 : explain_none(all, request, named, err);
}

void perfpick_free(struct perfpick_candidates *all)
{
    for (size_t i = 0; i < all->count; i++) {
        child_free(&all->list[i].run);
        free(all->list[i].path);
        free(all->list[i].problem);
    }
    free(all->list);
    *all = (struct perfpick_candidates){0};
}
