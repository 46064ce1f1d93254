/* Gathers lines into samples. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/text.h"
#include "report/import/folded.h"

enum {
    READ_SIZE = 256 * 1024,
};

enum state {
    BETWEEN_SAMPLES,
    IN_SAMPLE,
    IN_DOUBTFUL_SAMPLE, /* it counts only if a frame follows */
    IN_OTHER_RECORD,
};

struct gatherer {
    struct script *script;
    u64 line_number;
    char line_end;
    enum state state;
    struct script_sample sample;
    struct script_chain chain;
    int status;
    struct error *err;
    bool only_leaf; /* the chain is the frame on the sample's own line */
    bool is_filler;
    bool modules_are_given;
    struct buf inlined; /* lines that wait for the module of the frame that they are part of */
    u64 inlined_address;
};

static void skip_line(struct gatherer *gatherer, u64 number)
{
    if (!gatherer->script->skipped_lines++)
        gatherer->script->first_skipped = number;
}

void script_push_frame(struct script *script, struct script_chain *chain, s32 pid,
                       const struct frame_line *frame)
{
    if (chain->depth >= SCRIPT_DEPTH_MAX)
        return;
    struct script_place place = script_modules_place(&script->modules, pid, frame);
    u64 context = place.kernel ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER;
    if (context != chain->context)
        buf_u64(&chain->addresses, context);
    buf_u64(&chain->addresses, place.address);
    chain->context = context;
    chain->depth++;
}

void script_add_sample(struct script *script, struct script_sample sample,
                       struct script_chain *chain)
{
    sample.chain_length = (u32)(chain->addresses.size / sizeof(u64));
    fwrite(&sample, sizeof sample, 1, script->waiting);
    fwrite(buf_cstr(&chain->addresses), 1, chain->addresses.size, script->waiting);
    script->samples++;
}

static void push_frame(struct gatherer *gatherer, const struct frame_line *frame)
{
    struct frame_line named = *frame;
    script_modules_name(&gatherer->script->modules, gatherer->sample.pid, &named,
                        gatherer->chain.depth > 0);
    script_push_frame(gatherer->script, &gatherer->chain, gatherer->sample.pid, &named);
}

static void push_inlined(struct gatherer *gatherer, struct span module)
{
    struct cursor lines = cursor_of(gatherer->inlined.data, gatherer->inlined.size);
    for (struct frame_line frame; cursor_left(&lines);) {
        script_parse_frame(cursor_string(&lines), &frame);
        frame.module = module;
        push_frame(gatherer, &frame);
    }
    gatherer->inlined.size = 0;
}

static void clear_chain(struct gatherer *gatherer)
{
    gatherer->chain.addresses.size = gatherer->chain.depth = gatherer->chain.context = 0;
    gatherer->only_leaf = gatherer->is_filler = false;
}

static void end_sample(struct gatherer *gatherer)
{
    struct script *script = gatherer->script;
    push_inlined(gatherer, (struct span){0});
    if (gatherer->state == IN_DOUBTFUL_SAMPLE)
        skip_line(gatherer, gatherer->line_number - 1);
    if (gatherer->state == IN_SAMPLE && !gatherer->is_filler) {
        script_add_sample(script, gatherer->sample, &gatherer->chain);
        script->has_chains |= gatherer->chain.depth && !gatherer->only_leaf;
        script->has_cpus |= gatherer->sample.cpu >= 0;
    }
    gatherer->state = BETWEEN_SAMPLES;
    clear_chain(gatherer);
}

static u32 keep_name(struct intern *names, struct span name, size_t most)
{
    const char *text = name.size ? name.text : "";
    size_t size = MIN(name.size, SCRIPT_NAME_MAX);
    return names->count < most ? intern_add(names, text, size) : intern_find(names, text, size);
}

static void begin_sample(struct gatherer *gatherer, const struct sample_line *line, bool sure)
{
    struct script *script = gatherer->script;
    end_sample(gatherer);
    if (starts_with(line->event.size ? line->event.text : line->rest, "PERF_RECORD_")) {
        if (starts_with(line->rest, "PERF_RECORD_LOST lost "))
            script->lost += strtoull(strrchr(line->rest, ' '), NULL, 10);
        gatherer->state = IN_OTHER_RECORD;
        return;
    }
    u32 comm = keep_name(&script->comms, line->comm, INT32_MAX);
    /* -1 is the kernel's own pid. Without ids, threads of one name are taken for one. */
    s32 pid = line->pid >= 0 ? line->pid : INT32_MAX - (s32)comm;
    gatherer->sample = (struct script_sample){
        .time = line->time,
        .period = line->period ? line->period : 1,
        .pid = pid,
        .tid = line->tid >= 0 ? line->tid : pid,
        .cpu = line->cpu,
        .comm = comm,
        .event = keep_name(&script->events, line->event, SCRIPT_EVENTS_MAX),
    };
    struct frame_line leaf;
    gatherer->only_leaf = script_parse_leaf(line, &leaf);
    if (gatherer->only_leaf)
        push_frame(gatherer, &leaf);
    gatherer->state = sure || gatherer->only_leaf ? IN_SAMPLE : IN_DOUBTFUL_SAMPLE;
    if (gatherer->sample.event == INTERN_NONE) {
        skip_line(gatherer, gatherer->line_number);
        gatherer->state = IN_OTHER_RECORD;
    }
}

static void add_frame(struct gatherer *gatherer, const char *line, const struct frame_line *frame)
{
    if (gatherer->state == IN_OTHER_RECORD)
        return;
    if (gatherer->only_leaf)
        clear_chain(gatherer);
    gatherer->state = IN_SAMPLE;
    gatherer->modules_are_given |= frame->has_module;
    /* Our text for PerfView marks where a CPU went idle; that is no sample. */
    gatherer->is_filler = !gatherer->chain.depth && !gatherer->sample.tid &&
                          span_is(frame->symbol, "idle") && span_is(frame->module, "idle");
    if (frame->address != gatherer->inlined_address)
        push_inlined(gatherer, (struct span){0});
    if (frame->inlined && gatherer->inlined.size < SCRIPT_LINE_MAX) {
        buf_add(&gatherer->inlined, line, strlen(line) + 1);
        gatherer->inlined_address = frame->address;
        return;
    }
    push_inlined(gatherer, frame->module);
    push_frame(gatherer, frame);
}

static void take_comment(struct script *script, const char *line)
{
    static const char *const prefixes[SCRIPT_FACTS] = {
        [SCRIPT_HOST] = "# hostname : ",
        [SCRIPT_KERNEL] = "# os release : ",
        [SCRIPT_ARCH] = "# arch : ",
    };
    for (size_t i = 0; i < SCRIPT_FACTS; i++)
        if (!script->facts[i] && starts_with(line, prefixes[i]))
            script->facts[i] = xstrndup(line + strlen(prefixes[i]), SCRIPT_NAME_MAX);
}

static void take_line(struct gatherer *gatherer, const char *line)
{
    static const struct sample_line nobody = {
        .comm = {"unknown", sizeof "unknown" - 1}, .pid = -1, .tid = -1, .cpu = -1, .rest = ""};
    struct sample_line sample;
    struct frame_line frame;
    bool open = gatherer->state != BETWEEN_SAMPLES, indented = isblank((u8)*line);
    /* A thread's name is padded with spaces, and may well look like an address: "dd". */
    bool is_frame = (open || *line == '\t') && script_parse_frame(line, &frame);
    enum line_evidence evidence =
        is_frame && *line == '\t' ? LINE_OTHER : script_parse_sample(line, &sample);

    if (*line == '#' && evidence != LINE_HAS_TIME) {
        take_comment(gatherer->script, line);
    } else if (evidence >= LINE_HAS_EVENT || (evidence && !is_frame && !(open && indented))) {
        begin_sample(gatherer, &sample,
                     evidence == LINE_HAS_TIME && (sample.tid >= 0 || sample.event.size));
    } else if (is_frame) {
        if (!open)
            begin_sample(gatherer, &nobody, true);
        add_frame(gatherer, line, &frame);
    } else if (!(open && indented) && !starts_with(line, "PERF_RECORD_")) {
        /* Source lines, registers and the like are indented under their sample. */
        skip_line(gatherer, gatherer->line_number);
    }
}

/* `line` has room for a NUL after it. */
static void take_bytes(struct gatherer *gatherer, char *line, size_t size)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    while (size && isspace((u8)line[size - 1]))
        size--;
    line[size] = '\0';
    gatherer->line_number++;
    size_t mark = starts_with(line, byte_order_mark) ? strlen(byte_order_mark) : 0;
    if (gatherer->script->is_folded)
        gatherer->status = gatherer->status
                               ?: folded_take_line(gatherer->script, line + mark, size - mark,
                                                   gatherer->line_number, gatherer->err);
    else if (size > SCRIPT_LINE_MAX || strlen(line) != size)
        skip_line(gatherer, gatherer->line_number);
    else if (!size)
        end_sample(gatherer);
    else
        take_line(gatherer, line + mark);
}

/* Half a name is a wrong name, so a last line with no end counts only if it looks whole. */
static void take_last_bytes(struct gatherer *gatherer, struct buf *rest)
{
    char *line = buf_cstr(rest);
    if (!rest->size)
        return;
    while (rest->size && isspace((u8)line[rest->size - 1]))
        line[--rest->size] = '\0';
    struct frame_line frame;
    bool is_frame = script_parse_frame(line, &frame);
    bool whole = is_frame && *line == '\t' ? frame.has_module || !gatherer->modules_are_given
                                           : ends_with(line, ")") || *line == '#' || !*line;
    whole |= gatherer->script->is_folded;
    if (whole)
        take_bytes(gatherer, line, rest->size);
    else if (*line == '\t' || (is_frame && *line == ' '))
        gatherer->state = IN_OTHER_RECORD; /* its stack has lost its root */
    gatherer->script->cut_short = !whole;
}

/* A CR before an LF is trimmed as a space. */
static char find_line_end(const struct buf *text)
{
    bool has_return = text->size && memchr(text->data, '\r', text->size - 1);
    return has_return && !memchr(text->data, '\n', text->size) ? '\r' : '\n';
}

/* Takes the whole lines, and leaves the rest: of a line that is too long, just enough to tell. */
static void take_lines(struct gatherer *gatherer, struct buf *text, size_t searched)
{
    char *start = (char *)text->data, *end = start + text->size;
    if (!gatherer->line_number) {
        gatherer->line_end = find_line_end(text);
        gatherer->script->is_folded = folded_recognise(start, text->size, gatherer->line_end);
    }
    for (char *from = start + searched, *newline;
         (newline = memchr(from, gatherer->line_end, (size_t)(end - from)));) {
        take_bytes(gatherer, start, (size_t)(newline - start));
        from = start = newline + 1;
    }
    text->size = MIN((size_t)(end - start), SCRIPT_LINE_MAX + 1);
    memmove(text->data, start, text->size);
}

int script_read(struct script *script, int fd, struct error *err)
{
    struct gatherer gatherer = {.script = script, .err = err};
    struct buf text = {0};
    for (ssize_t got = 1; got && gatherer.status == 0 && !ferror(script->waiting);) {
        size_t held = text.size;
        got = read(fd, buf_extend(&text, READ_SIZE), READ_SIZE);
        text.size = held + (size_t)MAX(got, 0);
        if (got < 0 && errno != EINTR)
            gatherer.status = fail_errno(err, "cannot read the text");
        /* Its kind is told from more than the first write to a pipe. */
        if (gatherer.line_number || !got || text.size >= READ_SIZE)
            take_lines(&gatherer, &text, gatherer.line_number ? held : 0);
    }
    take_last_bytes(&gatherer, &text);
    int status = gatherer.status;
    gatherer.line_number++;
    end_sample(&gatherer);
    if (status == 0 && (fflush(script->waiting) != 0 || ferror(script->waiting)))
        status = fail_errno(err, "cannot write a temporary file");
    buf_free(&gatherer.inlined);
    buf_free(&gatherer.chain.addresses);
    buf_free(&text);
    return status;
}
