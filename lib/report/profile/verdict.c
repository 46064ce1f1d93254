#include "report/profile/verdict.h"

#include <errno.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/file.h"

enum {
    VERDICT_SIZE_MAX = 64 << 20
};

/* A trace's map of containers has the id under the pid, and the name under the pid and this. */
#define NAME_KEY (1ULL << 32)

const char *profile_container_name(const struct profile *profile,
                                   const struct profile_source *source)
{
    return map_get(&profile->traces[source->trace].containers, NAME_KEY | (u32)source->pid);
}

static void keep_containers(struct profile *profile, struct profile_trace *trace,
                            const json_t *containers)
{
    for (size_t i = 0; i < json_array_size(containers); i++) {
        const json_t *entry = json_array_get(containers, i);
        const json_t *pid = json_object_get(entry, "pid");
        const char *id = json_string_value(json_object_get(entry, "id"));
        const char *name = json_string_value(json_object_get(entry, "name"));
        if (!id || !json_is_integer(pid))
            continue;
        u32 key = (u32)json_integer_value(pid);
        map_put(&trace->containers, key)->pointer = (void *)profile_string(profile, id);
        if (name)
            map_put(&trace->containers, NAME_KEY | key)->pointer =
                (void *)profile_string(profile, name);
    }
}

static void keep_verdict(struct profile *profile, struct profile_trace *trace, json_t *root)
{
    static const char *const shown[] = {
        "samples", "lost",     "named_percent", "whole_stack_percent", "recorder",
        "event",   "problems", "host",          "covered_percent",     "cpu_quota"};
    json_t *verdict = json_object_get(root, "verdict");
    json_object_update(root, verdict);
    keep_containers(profile, trace, json_object_get(root, "containers"));

    json_t *kept = json_object();
    for (size_t i = 0; i < COUNT_OF(shown); i++)
        json_object_set(kept, shown[i], json_object_get(root, shown[i]));
    char *text = json_dumps(kept, JSON_COMPACT | JSON_ENSURE_ASCII);
    trace->verdict = profile_string(profile, text);
    free(text);
    json_decref(kept);
}

int verdict_read(struct profile *profile, u32 trace, const char *path, struct error *err)
{
    struct buf text = {0};
    if (read_file(path, VERDICT_SIZE_MAX, &text) < 0) {
        int status = fail_errno(err, "cannot read the verdict '%s'", path);
        buf_free(&text);
        return status;
    }
    json_error_t problem;
    json_t *root = json_loadb(buf_cstr(&text), text.size, 0, &problem);
    buf_free(&text);
    int status = 0;
    if (json_is_object(root))
        keep_verdict(profile, &profile->traces[trace], root);
    else
        status = fail(err, EINVAL, "cannot read the verdict '%s': %s", path,
                      root ? "not a JSON object" : problem.text);
    json_decref(root);
    return status;
}
