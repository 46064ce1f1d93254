/* Orders working candidates by how well their version fits the kernel. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/perf/perfpick.h"

#define NUMBER_LIMIT 0xffffU
#define FIT_SHIFT 56

enum fit {
    BUILT_FOR_IT,
    SAME_VERSION,
    SAME_SERIES,
    NEWER,
    OLDER,
    UNKNOWN,
};

bool perfpick_parse_version(const char *text, struct perfpick_version *version)
{
    unsigned *numbers[] = {&version->major, &version->minor, &version->patch};
    size_t count = 0;
    *version = (struct perfpick_version){0};
    while (count < COUNT_OF(numbers) && isdigit((u8)text[0])) {
        char *end;
        unsigned long number = strtoul(text, &end, 10);
        *numbers[count++] = MIN(number, NUMBER_LIMIT);
        text = end + (*end == '.');
    }
    return count >= 2;
}

/* Some builds print no version, but are named for one. */
static bool version_from_path(const char *path, struct perfpick_version *version)
{
    const char *tools = strstr(path, "tools-"), *from = path_leaf(path);
    if (!tools)
        tools = strstr(path, "linux-tools/");
    if (tools)
        from = tools;
    return perfpick_parse_version(from + strcspn(from, "0123456789"), version);
}

static u64 series(const struct perfpick_version *version)
{
    return (u64)version->major << 16 | version->minor;
}

static u64 make_rank(enum fit fit, u64 distance)
{
    return (u64)fit << FIT_SHIFT | distance << 1;
}

static u64 rank_version(const struct perfpick_version *perf, const struct perfpick_version *kernel)
{
    u64 ours = series(perf) << 16 | perf->patch, wanted = series(kernel) << 16 | kernel->patch;
    if (ours == wanted)
        return make_rank(SAME_VERSION, 0);
    if (series(perf) == series(kernel))
        return make_rank(SAME_SERIES, ours > wanted ? ours - wanted : NUMBER_LIMIT + wanted - ours);
    return ours > wanted ? make_rank(NEWER, ours - wanted) : make_rank(OLDER, wanted - ours);
}

void perfpick_rank(struct perfpick_candidate *candidate, const char *release)
{
    static const char greeting[] = "perf version";
    struct perfpick_version kernel;
    candidate->problem = child_failure(&candidate->run);
    if (candidate->problem)
        return;
    const char *text = strstr(buf_cstr(&candidate->run.output), greeting);
    if (!text) {
        candidate->problem = xstrdup("not perf: --version does not say 'perf version'");
        return;
    }
    text += strlen(greeting);
    text += strspn(text, " ");
    snprintf(candidate->version_text, sizeof candidate->version_text, "%.*s",
             (int)strcspn(text, " \t\r\n"), text);

    char *folder = xformat("/linux-tools/%s/", release);
    perfpick_parse_version(release, &kernel);
    if (strstr(candidate->path, folder) || strcmp(candidate->version_text, release) == 0)
        candidate->rank = make_rank(BUILT_FOR_IT, 0);
    else if (perfpick_parse_version(text, &candidate->version) ||
             version_from_path(candidate->path, &candidate->version))
        candidate->rank = rank_version(&candidate->version, &kernel);
    else
        candidate->rank = make_rank(UNKNOWN, 0);
    free(folder);
}

const char *perfpick_rank_name(u64 rank)
{
    static const char *const names[] = {
        [BUILT_FOR_IT] = "built for exactly this kernel",
        [SAME_VERSION] = "the kernel's exact version",
        [SAME_SERIES] = "the kernel's series",
        [NEWER] = "newer than the kernel",
        [OLDER] = "older than the kernel",
        [UNKNOWN] = "of unknown version",
    };
    return names[rank >> FIT_SHIFT];
}
