/* Fetches debug files from the servers in $DEBUGINFOD_URLS. A static program has neither a
 * resolver nor TLS, so curl, wget or debuginfod-find does the transfer. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "store/store.h"
#include "symbolize/internal.h"

enum {
    SERVERS_MAX = 64,
    CURL_HTTP_ERROR = 22,
    CURL_NO_SUCH_FILE = 37,
    WGET_NETWORK_ERROR = 4,
};

enum outcome {
    FETCHED,
    ABSENT,
    UNREACHABLE,
    NO_CLIENT,
};

/* The program's exit status, or -1 if it is not installed. Its output goes to `out`. */
static int run(const char *const argv[], int out)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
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

static const char *patience(void)
{
    const char *seconds = getenv("DEBUGINFOD_TIMEOUT");
    u64 value;
    return seconds && parse_u64(seconds, &value) ? seconds : "30";
}

static enum outcome download(const char *url, int out)
{
    const char *seconds = patience();
    int status = run((const char *[]){"curl", "-gfsL", "--connect-timeout", seconds, "--speed-time",
                                      seconds, "--url", url, NULL},
                     out);
    if (status >= 0)
        return !status                                                    ? FETCHED
               : status == CURL_HTTP_ERROR || status == CURL_NO_SUCH_FILE ? ABSENT
                                                                          : UNREACHABLE;
    status = run(
        (const char *[]){"wget", "-q", "-t", "1", "-T", seconds, "-O", "-", "--", url, NULL}, out);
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

/* debuginfod-find keeps a cache of its own, and prints a path in it. */
static enum outcome ask_elfutils(const struct build_id *id, struct elffile **file)
{
    char hex[BUILD_ID_HEX_SIZE];
    struct buf path = {0};
    int out = open_scratch(NULL);
    if (out < 0)
        return NO_CLIENT;
    int status =
        run((const char *[]){"debuginfod-find", "debuginfo", build_id_hex(id, hex), NULL}, out);
    if (status == 0 && lseek(out, 0, SEEK_SET) == 0 && read_fd(out, PATH_MAX, &path) == 0 &&
        path.size) {
        path.size--;
        *file = open_matching(open(buf_cstr(&path), O_RDONLY | O_CLOEXEC), id);
    }
    close(out);
    buf_free(&path);
    return status < 0 ? NO_CLIENT : *file ? FETCHED : ABSENT;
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
    if (outcome == FETCHED && !(*file = open_matching(dup(out), id))) {
        msg_warn("refused what %s sent for '%s': its build-id is not %s", server, name, hex);
        outcome = ABSENT;
    }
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

static struct elffile *ask_servers(char *servers, const char *cache, const struct build_id *id,
                                   const char *name, u64 *dead)
{
    struct elffile *file = NULL;
    char *rest, *server = strtok_r(servers, " \t\n", &rest);
    for (int i = 0; server && !file && i < SERVERS_MAX;
         i++, server = strtok_r(NULL, " \t\n", &rest)) {
        if (*dead >> i & 1 || starts_with(server, "ima:"))
            continue;
        enum outcome outcome = fetch(server, "debuginfo", cache, id, name, &file);
        if (outcome == ABSENT)
            outcome = fetch(server, "executable", cache, id, name, &file);
        if (outcome == UNREACHABLE) {
            msg_warn("cannot reach the debuginfod server %s: going on without it", server);
            *dead |= 1ULL << i;
        }
        if (outcome != NO_CLIENT)
            continue;
        if (ask_elfutils(id, &file) == NO_CLIENT) {
            msg_warn("cannot use DEBUGINFOD_URLS: no program here can download");
            msg_fix("install curl, wget or debuginfod-find, or give the files with --symbols DIR");
            *dead = UINT64_MAX;
        }
        break;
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
    if (!file)
        file = ask_servers(servers, cache, id, name, dead_servers);
    free(servers);
    free(cache);
    return file;
}
