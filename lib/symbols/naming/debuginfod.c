/* Fetches debug files from the servers in $DEBUGINFOD_URLS. A static program has neither a
 * resolver nor TLS, so debuginfod-find does the transfer, or else curl or wget, with the settings
 * of debuginfod-client-config(7). */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "symbols/naming/internal.h"
#include "symbols/store/store.h"

enum {
    SERVERS_MAX = 64,
    MESSAGES_SIZE_MAX = 16 << 20,
    CURL_HTTP_ERROR = 22,
    CURL_NO_SUCH_FILE = 37,
    CURL_TOO_LARGE = 63,
    WGET_NETWORK_ERROR = 4,
};

enum outcome {
    FETCHED,
    ABSENT,
    TOO_LARGE,
    UNREACHABLE,
    NO_CLIENT,
};

/* The program's exit status, or -1 if it is not installed. Its output goes to `out`, and with
 * `keeps_errors` its messages too. */
static int run(const char *const argv[], int out, bool keeps_errors)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (keeps_errors)
        posix_spawn_file_actions_adddup2(&actions, out, STDERR_FILENO);
    else
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t child;
    int status = posix_spawnp(&child, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (status)
        return -1;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return 1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}

/* A number above 0, as text; else "0", which is no limit. */
static const char *limit(const char *variable, const char *usual)
{
    const char *text = getenv(variable);
    u64 value;
    return !text || !*text ? usual : parse_u64(text, &value) ? text : "0";
}

static const char *headers_file(void)
{
    const char *path = getenv("DEBUGINFOD_HEADERS_FILE");
    return path && access(path, R_OK) == 0 ? path : NULL;
}

/* The headers may hold a token, so they stay off the command line. */
static int run_curl(const char *url, int out)
{
    const char *seconds = limit("DEBUGINFOD_TIMEOUT", "90");
    char *headers = headers_file() ? xformat("@%s", headers_file()) : NULL;
    int status = run((const char *[]){"curl", "-gfsL", "--connect-timeout", seconds, "--speed-time",
                                      seconds, "--max-time", limit("DEBUGINFOD_MAXTIME", "0"),
                                      "--max-filesize", limit("DEBUGINFOD_MAXSIZE", "0"), "--url",
                                      url, headers ? "--header" : NULL, headers, NULL},
                     out, false);
    free(headers);
    return status;
}

static enum outcome download(const char *url, int out)
{
    int status = run_curl(url, out);
    if (status >= 0)
        return !status                                                    ? FETCHED
               : status == CURL_HTTP_ERROR || status == CURL_NO_SUCH_FILE ? ABSENT
               : status == CURL_TOO_LARGE                                 ? TOO_LARGE
                                                                          : UNREACHABLE;
    /* wget can keep to none of these. */
    if (headers_file() || strcmp(limit("DEBUGINFOD_MAXTIME", "0"), "0") != 0 ||
        strcmp(limit("DEBUGINFOD_MAXSIZE", "0"), "0") != 0)
        return NO_CLIENT;
    status = run((const char *[]){"wget", "-q", "-t", "1", "-T", limit("DEBUGINFOD_TIMEOUT", "90"),
                                  "-O", "-", "--", url, NULL},
                 out, false);
    if (status < 0)
        return NO_CLIENT;
    return !status ? FETCHED : status == WGET_NETWORK_ERROR ? UNREACHABLE : ABSENT;
}

/* Takes over `fd`. */
static struct elffile *open_matching(int fd, const struct build_id *id)
{
    struct elffile *file = elffile_open(fd);
    struct build_id found = file ? elffile_build_id(file) : (struct build_id){0};
    if (build_id_equal(&found, id))
        return file;
    elffile_close(file);
    return NULL;
}

static enum outcome refuse(const char *servers, const char *name, const char *hex)
{
    msg_warn("refused what %s sent for '%s': its build-id is not %s", servers, name, hex);
    return ABSENT;
}

/* debuginfod-find asks every server, and prints a path in its own cache. Its status is 1 for any
 * failure, and only the errno at the end of its last line tells which. */
static enum outcome ask_elfutils(const char *servers, const char *kind, const struct build_id *id,
                                 const char *name, struct elffile **file)
{
    char hex[BUILD_ID_HEX_SIZE];
    struct buf said = {0};
    int out = open_scratch(NULL);
    if (out < 0)
        return NO_CLIENT;
    int status =
        run((const char *[]){"debuginfod-find", kind, build_id_hex(id, hex), NULL}, out, true);
    if (lseek(out, 0, SEEK_SET) == 0 && read_fd(out, MESSAGES_SIZE_MAX, &said) == 0 && said.size)
        said.size--;
    close(out);
    const char *last = strrchr(buf_cstr(&said), '\n');
    last = last ? last + 1 : buf_cstr(&said);
    enum outcome outcome = status < 0                          ? NO_CLIENT
                           : !status                           ? FETCHED
                           : ends_with(last, strerror(ENOENT)) ? ABSENT
                           : ends_with(last, strerror(EFBIG))  ? TOO_LARGE
                                                               : UNREACHABLE;
    if (outcome == FETCHED && !(*file = open_matching(open(last, O_RDONLY | O_CLOEXEC), id)))
        outcome = refuse(servers, name, hex);
    buf_free(&said);
    return outcome;
}

static enum outcome fetch(const char *server, const char *kind, const char *cache,
                          const struct build_id *id, const char *name, struct elffile **file)
{
    /* The file takes its place in the cache only once it has proved to be the right one. */
    struct atomic_file kept = {.fd = -1};
    struct error err;
    char *path = xformat("%s/download", cache);
    bool caching = make_dirs(cache, 0700) == 0 && atomic_open(&kept, path, 0600, NULL) == 0;
    free(path);
    int out = caching ? dup(kept.fd) : open_scratch(&err);
    char hex[BUILD_ID_HEX_SIZE];
    char *url = xformat("%s%sbuildid/%s/%s", server, ends_with(server, "/") ? "" : "/",
                        build_id_hex(id, hex), kind);
    enum outcome outcome = out < 0 ? UNREACHABLE : download(url, out);
    free(url);
    if (outcome == FETCHED && !(*file = open_matching(dup(out), id)))
        outcome = refuse(server, name, hex);
    if (out >= 0)
        close(out);
    int promise = outcome == FETCHED && caching ? store_promise(cache, id, STORE_DEBUG) : -1;
    if (promise < 0) {
        atomic_abandon(&kept);
        return outcome;
    }
    free(kept.path);
    kept.path = store_path(cache, id, STORE_DEBUG);
    atomic_commit(&kept, NULL);
    close(promise);
    return outcome;
}

/* Returns whether the server is not to be asked again. */
static bool report(enum outcome outcome, const char *server, const char *name)
{
    if (outcome == TOO_LARGE)
        msg_warn("left out the debug file of '%s': it is over DEBUGINFOD_MAXSIZE", name);
    if (outcome == UNREACHABLE)
        msg_warn("cannot reach the debuginfod server %s, or it is too slow: going on without it",
                 server);
    if (outcome == NO_CLIENT) {
        msg_warn("cannot use DEBUGINFOD_URLS: no program here can download with these settings");
        msg_fix("install debuginfod-find or curl, or give the files with --symbols DIR");
    }
    return outcome >= UNREACHABLE;
}

static struct elffile *ask_servers(char *servers, const char *cache, const struct build_id *id,
                                   const char *name, u64 *dead)
{
    struct elffile *file = NULL;
    enum outcome outcome = ask_elfutils(servers, "debuginfo", id, name, &file);
    if (outcome == ABSENT)
        outcome = ask_elfutils(servers, "executable", id, name, &file);
    if (outcome != NO_CLIENT) {
        *dead = report(outcome, servers, name) ? UINT64_MAX : 0;
        return file;
    }
    char *rest, *server = strtok_r(servers, " \t\n", &rest);
    for (int i = 0; server && !file && i < SERVERS_MAX;
         i++, server = strtok_r(NULL, " \t\n", &rest)) {
        if (*dead >> i & 1 || starts_with(server, "ima:"))
            continue;
        outcome = fetch(server, "debuginfo", cache, id, name, &file);
        if (outcome == ABSENT)
            outcome = fetch(server, "executable", cache, id, name, &file);
        if (report(outcome, server, name))
            *dead |= outcome == NO_CLIENT ? UINT64_MAX : 1ULL << i;
    }
    return file;
}

struct elffile *debuginfod_open(const struct build_id *id, const char *name, u64 *dead_servers)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls)
        return NULL;
    /* Not the trace's store, which for an archive is gone after this run. */
    char *cache = store_locate(NULL), *servers = xstrdup(urls);
    struct elffile *file = open_matching(store_open(cache, id, STORE_DEBUG), id);
    if (!file && *dead_servers != UINT64_MAX)
        file = ask_servers(servers, cache, id, name, dead_servers);
    free(servers);
    free(cache);
    return file;
}
