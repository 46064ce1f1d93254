/* Every sample, as `perf script` prints it. */
#include <inttypes.h>
#include <stdlib.h>

#include "report/format/format.h"
#include "report/format/lines.h"

struct script {
    struct lines threads; /* by source */
    struct lines frames;  /* by location */
};

static void make_thread(struct buf *out, const void *context, u32 index)
{
    const struct profile *profile = context;
    const struct profile_source *source = &profile->sources[index];
    buf_printf(out, "%*s %5d ", source->chains ? 0 : 16,
               profile_label_of(profile, source->thread_label), source->tid);
}

static void put_place(struct buf *out, const struct profile *profile,
                      const struct profile_location *location, u64 address)
{
    const struct profile_function *function = &profile->functions[location->function];
    buf_printf(out, "%16" PRIx64 " ", address);
    if (function->name)
        buf_printf(out, "%s+0x%x", function->name, location->symbol_offset);
    else
        buf_puts(out, "[unknown]");
    buf_printf(out, " (%s)\n",
               location->inlined                   ? "inlined"
               : location->mapping == PROFILE_NONE ? "[unknown]"
                                                   : profile->mappings[location->mapping].path);
    if (function->file)
        buf_printf(out, "  %s:%u\n", function->file, function->line);
}

static void make_frame(struct buf *out, const void *context, u32 index)
{
    const struct profile *profile = context;
    buf_u8(out, '\t');
    put_place(out, profile, &profile->locations[index], profile->locations[index].offset);
}

static bool take_sample(void *context, const struct profile_sample *sample)
{
    struct view *view = context;
    const struct profile *profile = view->profile;
    const struct profile_source *source = &profile->sources[sample->source];
    struct script *script = view->state ? view->state : (view->state = xcalloc(1, sizeof *script));
    struct buf *out = &view->out->text;

    lines_put(out, &script->threads, sample->source, make_thread, profile);
    if (sample->cpu >= 0)
        lines_put_cpu(out, (u32)sample->cpu);
    lines_put_time(out, sample->time);
    lines_put_number(out, sample->period, 10, ' ');
    buf_u8(out, ' ');
    buf_puts(out, source->event);
    if (source->chains) {
        buf_puts(out, ": \n");
        for (size_t i = 0; i < sample->depth; i++)
            lines_put(out, &script->frames, sample->frames[i], make_frame, profile);
        buf_u8(out, '\n');
    } else {
        const struct profile_location *place =
            &profile->locations[sample->frames[sample->depth - 1]];
        buf_puts(out, ":  ");
        put_place(out, profile, place, place->address);
    }
    return output_drain(view->out);
}

static void finish(struct view *view)
{
    struct script *script = view->state;
    if (!script)
        return;
    lines_free(&script->threads);
    lines_free(&script->frames);
    free(script);
}

const struct format format_script = {
    .name = "script",
    .summary = "every sample, as 'perf script' prints it",
    .traits = FORMAT_KEEPS_TIERS | FORMAT_PLAIN_NAMES,
    .addresses = ADDRESS_EACH,
    .sink = take_sample,
    .write = finish,
};
