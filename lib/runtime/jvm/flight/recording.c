/* A JVM's allocations, from a flight recording of jdk.ObjectAllocationSample alone.
 *
 * Nothing ends a recording when we die, and none can be made longer. So each has a short duration,
 * and the next begins before it is over. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/notes.h"
#include "runtime/jvm/flight/repository.h"
#include "runtime/jvm/flight/room.h"
#include "runtime/jvm/jvm.h"

#define SETTING "+jdk.ObjectAllocationSample#"
#define ANSWER_TIME (30 * NS_PER_SECOND)
#define LAST_ANSWER_TIME (10 * NS_PER_SECOND)

enum {
    LEASE_SECONDS = 30,
    RENEWAL_SECONDS = 15,
    STACK_DEPTH = 512,
    RATE_MAX = 1000,
    PAUSE_US = 50000,
    NAME_SIZE = 64,
};

struct recording {
    const struct allocation_sink *sink;
    struct allocation_sink weigher;
    struct patience patience;
    struct wake_request request;
    char name[NAME_SIZE]; /* of the one that runs, and of its file; or empty */
    u64 renewed_at;
    u64 begun_at;
    struct map unweighed; /* the threads that were there before, until each has had a sample */
    bool met_virtual;
};

static u64 pass_name(void *context, const char *name)
{
    const struct allocation_sink *sink = ((struct recording *)context)->sink;
    return sink->make_up(sink->context, name);
}

/* A thread's first sample weighs all that it has ever allocated. That of a virtual thread weighs
 * what its carrier has, and does not say which that is: the busy ones show in the first second. */
static void weigh(void *context, const struct allocation *sample)
{
    struct recording *recording = context;
    struct allocation allocation = *sample;
    u64 age = saturating_less(clock_ns(CLOCK_REALTIME), sample->time);
    allocation.time = saturating_less(monotonic_ns(), age);
    recording->met_virtual |= !sample->thread;
    if (map_find(&recording->unweighed, (u64)sample->thread))
        map_remove(&recording->unweighed, (u64)sample->thread);
    else if (allocation.time >= recording->begun_at + (sample->thread ? 0 : NS_PER_SECOND))
        recording->sink->take(recording->sink->context, &allocation);
}

static void list_threads(struct recording *recording)
{
    struct pids threads = {0};
    struct proc_status status;
    proc_threads(recording->request.process->pid, &threads);
    for (size_t i = 0; i < threads.count; i++)
        if (proc_status(threads.items[i], &status) == 0)
            map_put(&recording->unweighed, (u64)status.inner_tid);
    pids_free(&threads);
}

/* A request that has gone out will be carried out, so it is waited for even after the stop. */
static int command(struct recording *recording, const char *line, struct buf *reply,
                   struct error *err)
{
    recording->patience = (struct patience){
        .deadline = monotonic_ns() + (*recording->sink->stop ? LAST_ANSWER_TIME : ANSWER_TIME)};
    return hotspot_ask(&recording->request, "jcmd", line, reply, err);
}

static int fail_refused(const struct buf *reply, struct error *err)
{
    struct buf message = {0};
    hotspot_parse_reply(reply->data, reply->size, &message);
    fail(err, ENOTSUP, "its flight recorder did not start: %s", buf_cstr(&message));
    error_fix(err, "run it on HotSpot 17 or later, with the module jdk.jfr and without "
                   "-XX:-FlightRecorder");
    buf_free(&message);
    return -ENOTSUP;
}

/* Sets `folder` to NULL if the recorder has never run. The depth can be set only until then. */
static int configure(struct recording *recording, char **folder, struct error *err)
{
    struct buf reply = {0};
    int status = command(recording, "JFR.configure", &reply, err);
    char *depth = hotspot_reply_line(&reply, "\nStack depth: ");
    *folder = hotspot_reply_line(&reply, "\nRepository path: ");
    if (status == 0 && (!depth || !*folder)) {
        status = fail_refused(&reply, err);
    } else if (status == 0 && strcmp(*folder, "N/A") == 0 &&
               strtol(depth, NULL, 10) < STACK_DEPTH) {
        char line[NAME_SIZE];
        snprintf(line, sizeof line, "JFR.configure stackdepth=%d", STACK_DEPTH);
        status = command(recording, line, &reply, err);
    }
    if (*folder && (status < 0 || strcmp(*folder, "N/A") == 0)) {
        free(*folder);
        *folder = NULL;
    }
    free(depth);
    buf_free(&reply);
    return status;
}

static bool remove_if_abandoned(void *context, const char *name)
{
    const struct wake_request *request = context;
    struct stat file;
    if (gate_stat_at(request->process->gate, request->folder, name, &file) == 0 && file.st_size &&
        file.st_mtime < time(NULL) - 1)
        gate_unlink(request->process->gate, request->folder, name);
    return true;
}

/* A recording with a duration is copied to a file at its end: if not to ours, then to one in the
 * JVM's working folder. It is empty until then. */
static int start(struct recording *recording, struct error *err)
{
    const struct wake_request *request = &recording->request;
    const struct jit_process *process = request->process;
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "perfpipe-%d-", process->status.inner_pid);
    gate_list(process->gate, request->folder, name, remove_if_abandoned, (void *)request);
    snprintf(strchr(name, '\0'), NAME_SIZE / 2, "%" PRIx64 ".jfr", clock_ns(CLOCK_REALTIME));
    int fd = gate_open_at(process->gate, request->folder, name, O_WRONLY | O_CREAT, NULL);
    if (fd < 0) {
        fail(err, -fd, "cannot make a file in its '%s': %s", process->log_folder, strerror(-fd));
        error_fix(err, "give it a writable /tmp, and run as its user or as root");
        return fd;
    }
    close(fd);
    char *line = xformat("JFR.start name=%s filename=%s/%s duration=%ds settings=none " SETTING
                         "enabled=true " SETTING "stackTrace=true " SETTING "throttle=%u/s",
                         name, process->log_folder, name, LEASE_SECONDS,
                         MIN(*recording->sink->rate, (unsigned)RATE_MAX));
    struct buf reply = {0};
    int status = command(recording, line, &reply, err);
    if (status == 0 && !strstr(buf_cstr(&reply), "\nStarted recording "))
        status = fail_refused(&reply, err);
    if (status == 0)
        memcpy(recording->name, name, sizeof name);
    else if (status != -ETIMEDOUT) /* it may yet begin, and would then need the file */
        gate_unlink(process->gate, request->folder, name);
    recording->renewed_at = monotonic_ns();
    buf_free(&reply);
    free(line);
    return status;
}

/* A JVM that has yet to answer still needs the file, and would complain on its stdout. */
static int stop(struct recording *recording, const char *name, struct error *err)
{
    const struct wake_request *request = &recording->request;
    char *line = xformat("JFR.stop name=%s", name);
    struct buf reply = {0};
    int status = command(recording, line, &reply, err);
    if (status < 0 && !jit_is_alive(request->process))
        status = 0;
    if (status == 0)
        gate_unlink(request->process->gate, request->folder, name);
    buf_free(&reply);
    free(line);
    return status;
}

static int renew(struct recording *recording, struct repository *repository, struct error *err)
{
    char old[NAME_SIZE];
    memcpy(old, recording->name, sizeof old);
    bool has_lapsed = monotonic_ns() > recording->renewed_at + LEASE_SECONDS * NS_PER_SECOND;
    int status = start(recording, err);
    if (status < 0)
        return status;
    if (has_lapsed) {
        list_threads(recording);
        note_problem("memory-runtime",
                     "a JVM's allocations are missing for a while: its recording was not renewed "
                     "in time",
                     "do not stop or freeze the collector");
    }
    status = repository_read(repository, err);
    int stopped = stop(recording, old, status < 0 ? NULL : err);
    return status < 0 ? status : stopped;
}

static int follow(struct recording *recording, const char *folder, struct error *err)
{
    const struct jit_process *process = recording->request.process;
    struct repository repository;
    int status = repository_open(&repository, process->gate, folder, &recording->weigher, err);
    recording->begun_at = monotonic_ns();
    if (status == 0)
        recording->sink->begin(recording->sink->context);
    while (status == 0 && !*recording->sink->stop && jit_is_alive(process)) {
        usleep(PAUSE_US);
        status = flight_check_disk(repository.folder, folder, err);
        if (status == 0 && monotonic_ns() > recording->renewed_at + RENEWAL_SECONDS * NS_PER_SECOND)
            status = renew(recording, &repository, err);
        if (status == 0)
            status = repository_read(&repository, err);
    }
    int stopped = stop(recording, recording->name, status < 0 ? NULL : err);
    *recording->name = '\0';
    if (status == 0)
        status = repository_read(&repository, stopped < 0 ? NULL : err);
    repository_close(&repository);
    return status < 0 ? status : stopped;
}

static int record(struct recording *recording, struct error *err)
{
    char *folder = NULL;
    int status = configure(recording, &folder, err);
    free(folder);
    folder = NULL;
    list_threads(recording);
    if (status == 0)
        status = start(recording, err);
    if (status == 0)
        status = configure(recording, &folder, err);
    if (status == 0)
        status = follow(recording, folder ? folder : "", err);
    if (*recording->name)
        stop(recording, recording->name, NULL);
    free(folder);
    return status;
}

static int check_obstacle(const struct jit_process *process, struct error *err)
{
    if (process->obstacle == OBSTACLE_TOO_OLD) {
        fail(err, ENOTSUP, "before Java 17 a JVM cannot sample them cheaply");
        error_fix(err, "run it on Java 17 or later");
    } else if (process->obstacle == OBSTACLE_DISABLED) {
        fail(err, ENOTSUP, "attaching to it is switched off");
        error_fix(err, "start it without -XX:+DisableAttachMechanism");
    } else {
        return 0;
    }
    return -ENOTSUP;
}

int jvm_sample_allocations(const struct jit_process *process, const struct allocation_sink *sink,
                           struct error *err)
{
    struct recording recording = {
        .sink = sink,
        .weigher = {.take = weigh, .make_up = pass_name, .context = &recording},
        .patience = {monotonic_ns() + ANSWER_TIME, sink->stop},
        .request = {process, gate_resolve(process->gate, process->log_folder), &recording.patience},
    };
    int status = check_obstacle(process, err);
    if (status == 0)
        status = flight_check_limits(process, err);
    if (status == 0)
        status = flight_check_inside(&recording.request, err);
    if (status == 0 && !*sink->stop)
        status = record(&recording, err);
    if (recording.met_virtual)
        note_problem("memory-runtime",
                     "virtual threads lack their first second, and one sample of each carrier "
                     "that was idle in it may weigh what that allocated before the recording",
                     "record again at once, under a steady load");
    if (recording.request.folder >= 0)
        close(recording.request.folder);
    map_free(&recording.unweighed);
    return status;
}
