/* An hour of readings stays small, and still gives the account of a recent window. */
#include "record/audit/readings.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "check.h"

#define STEP (200 * NS_PER_MS)
#define HOUR (3600 * NS_PER_SECOND)

/* A quarter of a core; throttled in the fifth of every ten seconds. */
static void record(u64 length)
{
    struct readings readings = {0};
    struct reading reading = {.threads = 3, .millicores = 500};
    for (; reading.time <= length; reading.time += STEP) {
        bool throttled = (reading.time - 1) / NS_PER_SECOND % 10 == 4;
        reading.cpu_all = reading.time / 4;
        reading.periods += 2;
        reading.throttled += throttled;
        reading.throttled_ns += throttled * NS_PER_MS;
        readings_add(&readings, &reading, "/a group");
    }
    readings_free(&readings);
}

static char *facts_of(u64 from, u64 until)
{
    static struct buf text;
    unlink("notes");
    readings_note_window(from, until);
    text.size = 0;
    read_file("notes", 1 << 20, &text);
    return buf_cstr(&text);
}

static void check_size(void)
{
    struct stat file;
    CHECK(stat("notes.readings", &file) == 0 && file.st_size < 256 << 10);
    unlink("notes.readings");
}

int main(void)
{
    char folder[] = "/tmp/readings.XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0);
    setenv("PERFPIPE_NOTES", "notes", 1);

    unsetenv("PERFPIPE_KEEP");
    record(HOUR);
    CHECK(strstr(facts_of(0, HOUR), "cpu-time\t0 3600000000000 900000000000 0 3\n"));
    check_size();

    setenv("PERFPIPE_KEEP", "30s", 1);
    record(HOUR);
    CHECK_STR(facts_of(HOUR - 10 * NS_PER_SECOND - 1, HOUR + 1),
              "fact\tcpu-time\t3590000000000 3600000000000 2500000000 0 3\n"
              "fact\tcpu-quota\t500 100 5 5000000 /a group\n"
              "fact\tcpu-throttled\t3594000000000 3595000000000\n");
    CHECK_STR(facts_of(0, HOUR / 2), "");
    check_size();

    unlink("notes");
    return rmdir(folder);
}
