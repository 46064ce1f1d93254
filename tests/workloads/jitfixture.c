/* Writes test input from lines on stdin, with none of the project's code. Numbers are hex.
 *
 * jitfixture stream [perf-clock]    a perf pipe stream
 *     mmap PID TIME START SIZE PATH | sample PID TIME ADDRESS | fork PID TIME PARENT |
 *     exec PID TIME | round
 * jitfixture dump [FLAGS]           a jitdump
 *     load TIME START SIZE NAME | move TIME FROM TO SIZE
 * jitfixture now                    CLOCK_MONOTONIC, in decimal */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static unsigned char record[8192];
static size_t size;
static char *rest;

static void put(const void *data, size_t count)
{
    memcpy(record + size, data, count);
    size += count;
}

static void put32(uint32_t value)
{
    put(&value, sizeof value);
}

static void put64(uint64_t value)
{
    put(&value, sizeof value);
}

static void put_padded(const char *text)
{
    put(text, strlen(text) + 1);
    while (size % 8)
        record[size++] = 0;
}

static uint64_t number(void)
{
    uint64_t value = strtoull(rest, &rest, 16);
    rest += *rest == ' ';
    return value;
}

static void emit(void)
{
    fwrite(record, 1, size, stdout);
    size = 0;
}

static void emit_record(uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {type, misc, (uint16_t)(sizeof header + size)};
    fwrite(&header, sizeof header, 1, stdout);
    emit();
}

static void begin_stream(int monotonic)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER5,
        .sample_period = 1000000,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .sample_id_all = 1,
        .use_clockid = monotonic,
        .clockid = monotonic ? CLOCK_MONOTONIC : 0,
    };
    put("PERFILE2", 8);
    put64(16);
    emit();
    put(&attr, attr.size);
    put64(1);
    emit_record(64, 0);
}

static void add_to_stream(const char *kind)
{
    if (strcmp(kind, "round") == 0) {
        emit_record(68, 0);
        return;
    }
    uint64_t pid = number();
    uint64_t both_ids = pid << 32 | pid;
    uint64_t time = number();
    uint32_t type = PERF_RECORD_SAMPLE;
    uint16_t misc = PERF_RECORD_MISC_USER;
    if (strcmp(kind, "sample") == 0) {
        put64(number());
    } else if (strcmp(kind, "mmap") == 0) {
        type = PERF_RECORD_MMAP;
        put64(both_ids);
        put64(number());
        put64(number());
        put64(0);
        put_padded(rest);
    } else if (strcmp(kind, "exec") == 0) {
        type = PERF_RECORD_COMM;
        misc = PERF_RECORD_MISC_COMM_EXEC;
        put64(both_ids);
        put_padded("app");
    } else {
        type = PERF_RECORD_FORK;
        misc = 0;
        uint64_t ids = number() << 32 | pid;
        put64(ids);
        put64(ids);
        put64(time);
    }
    put64(both_ids);
    put64(time);
    emit_record(type, misc);
}

static void begin_dump(uint64_t flags)
{
    const uint32_t header[] = {0x4a695444, 1, 40, 62, 0, 1};
    put(header, sizeof header);
    put64(0);
    put64(flags);
    emit();
}

static void add_to_dump(const char *kind)
{
    int is_move = strcmp(kind, "move") == 0;
    put32(is_move);
    put32(0);
    put64(number());
    put64(0); /* pid and tid */
    uint64_t address = number();
    put64(address);
    put64(address);
    if (is_move)
        put64(number());
    put64(number());
    put64(0); /* its index */
    if (!is_move)
        put(rest, strlen(rest) + 1);
    memcpy(record + 4, &(uint32_t){(uint32_t)size}, 4);
    emit();
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "now") == 0) {
        struct timespec now;
        clock_gettime(CLOCK_MONOTONIC, &now);
        return printf("%lld\n", now.tv_sec * 1000000000LL + now.tv_nsec) < 0;
    }
    int is_stream = argc > 1 && strcmp(argv[1], "stream") == 0;
    if (is_stream)
        begin_stream(argc == 2);
    else
        begin_dump(argc > 2 ? strtoull(argv[2], NULL, 16) : 0);
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = '\0';
        rest = line;
        (is_stream ? add_to_stream : add_to_dump)(strsep(&rest, " "));
    }
    return 0;
}
