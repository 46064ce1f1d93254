#include "report/import/lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

enum {
    WORDS_MAX = 24, /* a name of 15 bytes, or a kernel thread's longer one, and the fields */
    ADDRESS_DIGITS_MAX = 16,
    ADDRESS_DIGITS_TYPICAL = 6,
};

struct words {
    struct span items[WORDS_MAX];
    size_t count;
    bool complete;
};

bool span_is(struct span span, const char *text)
{
    return span.size == strlen(text) && (!span.size || memcmp(span.text, text, span.size) == 0);
}

static const char *span_end(struct span span)
{
    return span.text + span.size;
}

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, BLANKS);
}

static void split_words(const char *line, struct words *words)
{
    words->count = 0;
    for (line = skip_blanks(line); *line && words->count < WORDS_MAX; line = skip_blanks(line)) {
        words->items[words->count++] = (struct span){line, strcspn(line, BLANKS)};
        line += words->items[words->count - 1].size;
    }
    words->complete = !*line;
}

/* Returns what follows the number, or NULL. */
static const char *take_id(const char *at, s32 *id)
{
    size_t sign = *at == '-', digits = strspn(at + sign, DIGITS);
    long long value = digits && digits <= 10 ? strtoll(at, NULL, 10) : -2;
    if (value < -1 || value > INT32_MAX)
        return NULL;
    *id = (s32)value;
    return at + sign + digits;
}

static bool take_thread(struct span word, struct sample_line *sample)
{
    s32 pid = -1, tid;
    const char *at = take_id(word.text, &tid);
    if (at && *at == '/') {
        pid = tid;
        at = take_id(at + 1, &tid);
    } else if (at) {
        pid = tid;
    }
    if (at != span_end(word))
        return false;
    sample->pid = pid;
    sample->tid = tid;
    return true;
}

static bool take_cpu(struct span word, struct sample_line *sample)
{
    s32 cpu;
    const char *at = *word.text == '[' ? take_id(word.text + 1, &cpu) : NULL;
    if (!at || *at != ']' || at + 1 != span_end(word))
        return false;
    sample->cpu = cpu;
    return true;
}

static bool take_period(struct span word, u64 *period)
{
    if (strspn(word.text, DIGITS) != word.size)
        return false;
    *period = strtoull(word.text, NULL, 10);
    return true;
}

static bool take_time(struct span word, u64 *time)
{
    size_t whole = strspn(word.text, DIGITS);
    if (!whole || whole > 10 || word.text[whole] != '.')
        return false;
    const char *fraction = word.text + whole + 1;
    size_t places = strspn(fraction, DIGITS);
    if (!places || fraction[places] != ':' || fraction + places + 1 != span_end(word))
        return false;
    u64 ns = 0;
    for (size_t i = 0; i < 9; i++)
        ns = ns * 10 + (i < places ? (u64)(fraction[i] - '0') : 0);
    *time = strtoull(word.text, NULL, 10) * NS_PER_SECOND + ns;
    return true;
}

static bool is_event(struct span word)
{
    return word.size > 1 && span_end(word)[-1] == ':' && isalpha((u8)*word.text);
}

/* The `misc` field, as in "U" or "Sp". */
static bool is_mode(struct span word)
{
    return word.size <= 3 && strspn(word.text, "KUHGgMESp") == word.size;
}

/* A name may hold spaces and numbers, so the fields before word `end` are read from the right.
 * Returns whether a thread was among them. */
static bool take_front(const struct words *words, size_t end, struct sample_line *sample)
{
    const struct span *word = words->items;
    sample->pid = sample->tid = sample->cpu = -1;
    if (end > 2 && is_mode(word[end - 1]) && strchr("]" DIGITS, span_end(word[end - 2])[-1]))
        end--;
    if (end && take_cpu(word[end - 1], sample))
        end--;
    bool has_thread = end && take_thread(word[end - 1], sample);
    end -= has_thread;
    sample->comm =
        (struct span){word->text, end ? (size_t)(span_end(word[end - 1]) - word->text) : 0};
    return has_thread;
}

/* The fields from word `next` on. */
static void take_back(const struct words *words, size_t next, struct sample_line *sample)
{
    const struct span *word = words->items;
    size_t after = next + 1;
    bool period_is_last = after == words->count;
    /* Without an event after it, a number may as well be an address. */
    if (next < words->count && (period_is_last || is_event(word[after])) &&
        take_period(word[next], &sample->period))
        next++;
    if (next < words->count && is_event(word[next])) {
        sample->event = (struct span){word[next].text, word[next].size - 1};
        next++;
    }
    sample->rest = skip_blanks(span_end(word[next - 1]));
}

static bool parse_timed(const struct words *words, struct sample_line *sample)
{
    size_t chosen = words->count;
    for (size_t i = 0; i < words->count; i++) {
        if (!take_time(words->items[i], &sample->time))
            continue;
        bool has_thread = take_front(words, i, sample);
        if (has_thread || chosen == words->count)
            chosen = i;
        if (has_thread && sample->comm.size)
            break;
    }
    if (chosen == words->count)
        return false;
    take_time(words->items[chosen], &sample->time);
    take_front(words, chosen, sample);
    take_back(words, chosen + 1, sample);
    return true;
}

static bool parse_untimed(const struct words *words, struct sample_line *sample)
{
    for (size_t i = 2; i < words->count; i++) {
        if (!is_event(words->items[i]))
            continue;
        bool has_period = i > 2 && take_front(words, i - 1, sample) &&
                          take_period(words->items[i - 1], &sample->period);
        if (has_period || (take_front(words, i, sample) && sample->comm.size)) {
            take_back(words, i, sample);
            return true;
        }
    }
    return false;
}

enum line_evidence script_parse_sample(const char *line, struct sample_line *sample)
{
    struct words words;
    split_words(line, &words);
    *sample = (struct sample_line){.rest = ""};
    if (parse_timed(&words, sample))
        return LINE_HAS_TIME;
    if (parse_untimed(&words, sample))
        return LINE_HAS_EVENT;
    if (words.count && words.complete && take_front(&words, words.count, sample))
        return LINE_HAS_THREAD;
    return LINE_OTHER;
}

/* Takes a final "+0x1f" off `span`. */
static u64 take_offset(struct span *span)
{
    size_t digits = 0;
    while (digits < span->size && isxdigit((u8)span->text[span->size - digits - 1]))
        digits++;
    if (!digits || span->size < digits + 3 || memcmp(span_end(*span) - digits - 3, "+0x", 3) != 0)
        return 0;
    span->size -= digits + 3;
    return strtoull(span_end(*span) + 3, NULL, 16);
}

static void trim_end(struct span *span)
{
    while (span->size && isblank((u8)span->text[span->size - 1]))
        span->size--;
}

/* Both names and paths may hold brackets: "f(int) (/my app (deleted))". */
static const char *find_module(struct span rest)
{
    if (!rest.size || span_end(rest)[-1] != ')')
        return NULL;
    const char *path = NULL;
    size_t depth = 0;
    for (const char *at = span_end(rest); at-- > rest.text;) {
        bool opens_word = *at == '(' && (at == rest.text || isblank((u8)at[-1]));
        if (opens_word && at[1] == '/' && !path)
            path = at;
        depth += *at == ')';
        if (*at == '(' && depth && !--depth && opens_word)
            return at;
        if (!depth && path)
            break;
    }
    return path;
}

static bool take_module(struct span *rest, struct frame_line *frame)
{
    const char *open = find_module(*rest);
    if (!open)
        return false;
    struct span inside = {open + 1, (size_t)(span_end(*rest) - open) - 2};
    rest->size = (size_t)(open - rest->text);
    trim_end(rest);
    frame->has_module = true;
    if (span_is(inside, "inlined")) {
        frame->inlined = true;
        return true;
    }
    take_offset(&inside);
    if (!span_is(inside, "[unknown]") && !span_is(inside, "unknown"))
        frame->module = inside;
    return true;
}

bool script_parse_frame(const char *line, struct frame_line *frame)
{
    line = skip_blanks(line);
    line += line[0] == '0' && line[1] == 'x' ? 2 : 0;
    size_t digits = strspn(line, HEX_DIGITS);
    if (!digits || digits > ADDRESS_DIGITS_MAX || (line[digits] && !isblank((u8)line[digits])))
        return false;
    *frame = (struct frame_line){.address = strtoull(line, NULL, 16)};
    struct span rest = {skip_blanks(line + digits), 0};
    rest.size = strlen(rest.text);
    take_module(&rest, frame);
    frame->offset = take_offset(&rest);
    if (!span_is(rest, "[unknown]"))
        frame->symbol = rest;
    return true;
}

bool script_parse_leaf(const struct sample_line *sample, struct frame_line *frame)
{
    /* A data address or a tracepoint's details may come first. */
    const char *found = NULL;
    for (const char *at = sample->rest; *at; at = skip_blanks(at)) {
        size_t size = strcspn(at, BLANKS), digits = strspn(at, HEX_DIGITS);
        bool is_first = at == sample->rest;
        if (digits == size && (is_first || (size >= ADDRESS_DIGITS_TYPICAL && at[size] &&
                                            strcspn(at, DIGITS) < size)))
            found = at;
        else if (found)
            break;
        at += size;
    }
    return found && script_parse_frame(found, frame) &&
           (frame->has_module || found == sample->rest);
}
