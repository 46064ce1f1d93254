/* --max-rise: judges a recording against its base, and prints the judgement. */
#include <stdio.h>

#include "base/json.h"
#include "request.h"

/* The comparison joins the recording's verdict, so that a script reads one object. */
static void put_json(struct buf *out, const struct request *request, json_t *comparison)
{
    const struct recording *trace = &request->recordings[request->recordings[0].base];
    json_t *root = trace->verdict ? json_load_file(trace->verdict, 0, NULL) : NULL;
    if (!json_is_object(root)) {
        json_decref(root);
        root = json_object();
    }
    json_object_set_new(root, "comparison", comparison);
    json_write(out, root, JSON_INDENT(2));
    buf_u8(out, '\n');
}

int request_compare(const struct request *request)
{
    struct profile profile = {0};
    struct rise rise = {.result = RISE_INCOMPARABLE, .limit = request->limit};
    struct load_options options = request->job.load;
    options.rows = options.drops_versions = true;
    if (render_load(&request->job, &options, &profile, &rise.why) == 0)
        rise_judge(&rise, &profile, request->limit);

    struct buf text = {0};
    if (request->json)
        put_json(&text, request, rise_json(&rise, &profile));
    else if (rise.result != RISE_INCOMPARABLE)
        rise_put_text(&text, &rise, &profile);
    fputs(buf_cstr(&text), stdout);
    if (rise.result == RISE_INCOMPARABLE)
        msg_error("cannot compare the traces: %s", rise.why.text);
    if (rise.result == RISE_INCOMPARABLE && *rise.why.fix)
        msg_fix("%s", rise.why.fix);
    buf_free(&text);
    rise_free(&rise);
    profile_free(&profile);
    return rise.result != RISE_PASS;
}
