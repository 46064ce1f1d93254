/* The two kinds of line that `perf script` prints, with whichever fields it was asked for.
 * Results borrow from the line. */
#pragma once

#include "base/base.h"

struct span {
    const char *text;
    size_t size;
};

/* ADDRESS [SYMBOL[+OFFSET]] [(MODULE)] */
struct frame_line {
    u64 address;
    u64 offset;
    struct span symbol; /* empty if unknown; so is `module` */
    struct span module;
    bool has_module; /* the field is there, known or not */
    bool inlined;
};

/* [COMM] [[PID/]TID] [[CPU]] [SECONDS:] [PERIOD] [EVENT:] [REST] */
struct sample_line {
    struct span comm;
    s32 pid; /* -1 if absent; so are the next two */
    s32 tid;
    s32 cpu;
    u64 time;
    u64 period; /* 0 if absent */
    struct span event;
    const char *rest;
};

/* What marks a line as a sample's, from the surest down. */
enum line_evidence {
    LINE_OTHER,
    LINE_HAS_THREAD,
    LINE_HAS_EVENT,
    LINE_HAS_TIME,
};

/* Lines end in a NUL, with no space before it. */
enum line_evidence script_parse_sample(const char *line, struct sample_line *sample);
bool script_parse_frame(const char *line, struct frame_line *frame);
/* The one frame that ends the line of a sample with no call chain. */
bool script_parse_leaf(const struct sample_line *sample, struct frame_line *frame);

bool span_is(struct span span, const char *text);
