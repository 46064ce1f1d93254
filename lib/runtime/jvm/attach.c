/* HotSpot's attach mechanism, through which a JVM is given commands, such as to write its perf map.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/cursor.h"
#include "runtime/jvm/jvm.h"
#include "runtime/process/logs.h"
#include "runtime/wake/waker.h"

#define PROTOCOL_VERSION "1"
#define RIVAL_TIME (500 * NS_PER_MS)

enum {
    LISTENER_POLL_US = 2000,
    LISTENER_POLL_MAX_US = 20000,
    NAME_SIZE = 32,
    MESSAGE_MAX = 256,
    REPLY_PART = 4096,
    REPLY_MAX = 1 << 20,
    FILE_CLOCK_SLACK = 2, /* seconds */
};

static int fail_reaching(int status, struct error *err)
{
    fail(err, -status, "its attach socket cannot be reached: %s", strerror(-status));
    if (status == -EACCES || status == -EPERM)
        error_fix(err, "run as that process's user, or as root");
    else
        error_fix(err, "give it a writable /tmp of its own");
    return status;
}

static const char *socket_name(const struct jit_process *process, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, ".java_pid%d", process->status.inner_pid);
    return name;
}

static bool has_listener(const struct wake_request *request)
{
    char name[NAME_SIZE];
    struct stat file;
    return gate_stat_at(request->process->gate, request->folder,
                        socket_name(request->process, name), &file) != -ENOENT;
}

/* With this file in place, SIGQUIT starts the listener, and prints no thread dump. */
static int knock(const struct wake_request *request, const char *name, bool *created)
{
    const struct jit_process *process = request->process;
    int fd = gate_open_at(process->gate, request->folder, name, O_WRONLY | O_CREAT, NULL);
    *created = fd >= 0;
    if (fd >= 0)
        close(fd);
    else if (fd != -EEXIST)
        return fd;
    /* The JVM ignores a file that is not its user's, as on a disk that maps owners. */
    struct stat file;
    if (gate_stat_at(process->gate, request->folder, name, &file) < 0 || !S_ISREG(file.st_mode) ||
        file.st_uid != process->status.euid)
        return -EPERM;
    /* Another may be knocking too, and a signal that finds the listener up prints a thread dump. */
    u64 asked_at = monotonic_ns();
    while (!*created && !has_listener(request) && monotonic_ns() < asked_at + RIVAL_TIME)
        usleep(LISTENER_POLL_US);
    return has_listener(request) ? 0 : gate_signal(process->gate, SIGQUIT);
}

static int start_listener(const struct wake_request *request, struct error *err)
{
    const struct jit_process *process = request->process;
    if (process->starting || process->obstacle) {
        fail(err, ENOTSUP, "it has not shown that it would answer a signal");
        error_fix(err, "start it with -XX:+StartAttachListener");
        return -ENOTSUP;
    }
    char name[NAME_SIZE];
    snprintf(name, sizeof name, ".attach_pid%d", process->status.inner_pid);
    bool created = false;
    u64 asked_at = monotonic_ns();
    int status = knock(request, name, &created);
    if (status < 0)
        fail_reaching(status, err);
    for (unsigned pause = LISTENER_POLL_US; status == 0 && !has_listener(request);
         pause = MIN(pause + pause / 4, LISTENER_POLL_MAX_US)) {
        if (patience_has_run_out(request->patience, asked_at) || !jit_is_alive(process))
            status = wake_fail_silent(err);
        usleep(pause);
    }
    if (created)
        gate_unlink(process->gate, request->folder, name);
    return status;
}

static struct cursor take_line(struct cursor *in)
{
    const u8 *newline = memchr(in->at, '\n', cursor_left(in));
    struct cursor line = cursor_slice(in, newline ? (size_t)(newline - in->at) : cursor_left(in));
    if (newline)
        cursor_u8(in);
    return line;
}

bool hotspot_parse_reply(const void *data, size_t size, struct buf *message)
{
    struct cursor in = cursor_of(data, size);
    struct cursor status = take_line(&in);
    for (struct cursor line = take_line(&in); cursor_left(&line);) {
        u8 byte = cursor_u8(&line);
        buf_u8(message, byte < ' ' || byte > '~' ? '?' : byte);
    }
    return cursor_left(&status) == 1 && cursor_u8(&status) == '0';
}

/* A refusal may have status 0 too, so it is the file that counts. */
static int check_reply(const struct wake_request *request, const void *reply, size_t size,
                       time_t asked_at, struct error *err)
{
    struct buf message = {0};
    struct stat file;
    int status = 0;
    if (!hotspot_parse_reply(reply, size, &message) ||
        !jit_stat_log(request->process, request->folder, JIT_LOG_MAP, &file) ||
        file.st_mtime < asked_at - FILE_CLOCK_SLACK) {
        status = fail(err, EINVAL, "it wrote no perf map: %s", buf_cstr(&message));
        error_fix(err, "run it on Java 17 or later, with a writable /tmp");
    }
    buf_free(&message);
    return status;
}

char *hotspot_reply_line(struct buf *reply, const char *mark)
{
    const char *at = strstr(buf_cstr(reply), mark);
    at = at ? at + strlen(mark) : NULL;
    return at ? xformat("%.*s", (int)strcspn(at, "\n"), at) : NULL;
}

/* The JVM closes the connection once it is done. Later versions send the status before they begin.
 */
static int receive_reply(int fd, const struct patience *patience, struct buf *reply,
                         struct error *err)
{
    for (u64 asked_at = monotonic_ns(); reply->size < REPLY_MAX;) {
        if (patience_has_run_out(patience, asked_at) || wake_await_answer(fd, patience, err) < 0)
            return wake_fail_silent(err);
        ssize_t got = read(fd, buf_extend(reply, REPLY_PART), REPLY_PART);
        reply->size -= REPLY_PART - (size_t)MAX(got, 0);
        if (got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR))
            break;
    }
    return 0;
}

int hotspot_ask(const struct wake_request *request, const char *command, const char *argument,
                struct buf *reply, struct error *err)
{
    reply->size = 0;
    int status = has_listener(request) ? 0 : start_listener(request, err);
    if (status < 0)
        return status;
    char name[NAME_SIZE];
    int fd =
        gate_connect(request->process->gate, request->folder, socket_name(request->process, name));
    if (fd < 0)
        return fail_reaching(fd, err);
    struct buf message = {0};
    const char *const words[] = {PROTOCOL_VERSION, command, argument, "", ""};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        buf_add(&message, words[i], strlen(words[i]) + 1);
    status = gate_send(fd, message.data, message.size, monotonic_ns() + WAKE_TRANSFER_TIME);
    status =
        status < 0 ? fail_reaching(status, err) : receive_reply(fd, request->patience, reply, err);
    close(fd);
    buf_free(&message);
    return status;
}

static int write_map(const struct wake_request *request, struct error *err)
{
    struct buf reply = {0};
    time_t asked_at = time(NULL);
    int status = hotspot_ask(request, "jcmd", "Compiler.perfmap", &reply, err);
    if (status == 0)
        status = check_reply(request, reply.data, MIN(reply.size, MESSAGE_MAX), asked_at, err);
    buf_free(&reply);
    return status;
}

const struct runtime_waker jvm_waker = {
    .switch_on = write_map,
    .renew = write_map,
    /* A JVM with -Xrs never takes signals, and is reached through its socket. */
    .starting_max = 5 * NS_PER_SECOND,
};
