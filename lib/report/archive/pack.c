/* Builds an archive out of sight, and shows it only when it is whole. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "report/archive/tracezip.h"

struct packer {
    const struct pack_options *options;
    struct zip_writer *zip;
    struct error *err;
};

static const char *volatile partial_path;

static void remove_partial_and_die(int signal_number)
{
    if (partial_path)
        unlink(partial_path);
    raise(signal_number);
}

static void remove_on_signals(const char *path)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGUSR2};
    struct sigaction old, action = {.sa_handler = remove_partial_and_die, .sa_flags = SA_RESETHAND};
    partial_path = path;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
}

/* What a reader would take for a separator, or could not decode, stays out of the name. */
static char *entry_name(const struct packer *packer, const char *inside)
{
    struct buf name = {0};
    text_clean(&name, packer->options->name);
    for (char *at = buf_cstr(&name); (at = strpbrk(at, "/\\"));)
        *at = '_';
    buf_puts(&name, ".trace/");
    text_clean(&name, inside);
    return buf_cstr(&name);
}

static int add_fd(struct packer *packer, const char *inside, int fd)
{
    char *name = entry_name(packer, inside);
    int status = zip_add_fd(packer->zip, name, fd, packer->err);
    free(name);
    return status;
}

static int add_file(struct packer *packer, const char *inside, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fail_errno(packer->err, "cannot read '%s'", path);
    int status = add_fd(packer, inside, fd);
    close(fd);
    return status;
}

/* A link is left out: the folder may be a stranger's. */
static int add_if_regular(struct packer *packer, const char *folder, const char *name)
{
    char *path = xformat("%s/%s", folder, name);
    struct stat file;
    bool regular = lstat(path, &file) == 0 && S_ISREG(file.st_mode);
    int status = regular ? add_file(packer, name, path) : 0;
    free(path);
    return status;
}

static int add_recording(struct packer *packer)
{
    const struct pack_options *options = packer->options;
    char *folder = entry_name(packer, "");
    int status = tracezip_convert(options->data, options->store, packer->zip, folder, packer->err);
    free(folder);
    return status;
}

/* PerfView reads whichever entry ends in ".data.txt", so there must be only one. */
static int is_extra(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return name[0] != '.' && strcmp(name, ARCHIVE_MANIFEST) != 0 &&
           strcmp(name, ARCHIVE_DATA) != 0 && strcmp(name, ARCHIVE_PAGE) != 0 &&
           strcmp(name, ARCHIVE_SYMBOLS) != 0 && !ends_with(name, ".data.txt");
}

static int add_extras(struct packer *packer, const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_extra, alphasort), status = 0;
    if (count < 0)
        return fail_errno(packer->err, "cannot list '%s'", folder);
    for (int i = 0; i < count; i++) {
        if (status == 0)
            status = add_if_regular(packer, folder, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return status;
}

static int add_text(struct packer *packer, const char *path, u64 *hash)
{
    int status = strcmp(path, "-") == 0 ? add_fd(packer, ARCHIVE_TEXT, STDIN_FILENO)
                                        : add_file(packer, ARCHIVE_TEXT, path);
    *hash = zip_last_hash(packer->zip);
    return status;
}

static int add_manifest(struct packer *packer, const u64 *text_hash)
{
    struct buf text = {0};
    char *name = entry_name(packer, ARCHIVE_MANIFEST);
    int status = tracezip_manifest_make(packer->options, text_hash, &text, packer->err);
    if (status == 0)
        status = zip_add_bytes(packer->zip, name, text.data, text.size, packer->err);
    free(name);
    buf_free(&text);
    return status;
}

/* The verdict and the page are read after the text, whose writer may still be making them. */
static int write_zip(const struct pack_options *options, int fd, struct error *err)
{
    const char *label = strcmp(options->output, "-") == 0 ? "the archive" : options->output;
    struct packer packer = {options, zip_create(fd, label, tracezip_progress, err), err};
    if (!packer.zip)
        return -ENOMEM;
    u64 text_hash = 0;
    int status = options->has_samples ? add_recording(&packer) : 0;
    if (status == 0 && options->text)
        status = add_text(&packer, options->text, &text_hash);
    if (status == 0)
        status = add_manifest(&packer, options->text ? &text_hash : NULL);
    if (status == 0 && options->page)
        status = add_file(&packer, ARCHIVE_PAGE, options->page);
    if (status == 0 && options->extras)
        status = add_extras(&packer, options->extras);
    int finished = zip_finish(packer.zip, status < 0 ? NULL : err);
    return status < 0 ? status : finished;
}

static void give_to_sudo_caller(int fd, const char *path)
{
    const char *user = getenv("SUDO_UID"), *group = getenv("SUDO_GID");
    u64 uid, gid;
    if (geteuid() != 0 || !user || !parse_u64(user, &uid) || uid >= UINT32_MAX)
        return;
    if (!group || !parse_u64(group, &gid) || gid > UINT32_MAX)
        gid = (gid_t)-1;
    if (fchown(fd, (uid_t)uid, (gid_t)gid) < 0)
        msg_warn("'%s' stays root's: cannot give it to user %s: %s", path, user, strerror(errno));
}

static int send_file(int from, int to, struct error *err)
{
    u8 chunk[1 << 16];
    ssize_t got;
    for (off_t at = 0; (got = pread(from, chunk, sizeof chunk, at)) > 0; at += got)
        if (write_all(to, chunk, (size_t)got) < 0)
            break;
    return got ? fail_errno(err, "cannot write the archive") : 0;
}

/* `finished` is an archive to copy, or -1. */
static int pack_under_temporary_name(const struct pack_options *options, int finished,
                                     struct error *err)
{
    struct atomic_file file;
    int status = atomic_open(&file, options->output, 0600, err);
    if (status < 0)
        return status;
    remove_on_signals(file.temporary);
    status = finished < 0 ? write_zip(options, file.fd, err) : send_file(finished, file.fd, err);
    partial_path = NULL;
    if (status < 0) {
        atomic_abandon(&file);
        return status;
    }
    give_to_sudo_caller(file.fd, options->output);
    return atomic_commit(&file, err);
}

static int give_name(const struct pack_options *options, int fd, const char *folder,
                     struct error *err)
{
    char *handle = xformat("/proc/self/fd/%d", fd);
    char *temporary = xformat("%s.partial-%d", folder, getpid());
    int status = 0;
    if (linkat(AT_FDCWD, handle, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) < 0) {
        status = pack_under_temporary_name(options, fd, err);
    } else {
        give_to_sudo_caller(fd, options->output);
        if (rename(temporary, options->output) < 0) {
            status = fail_errno(err, "cannot write '%s'", options->output);
            unlink(temporary);
        }
    }
    free(temporary);
    free(handle);
    return status;
}

/* A file with no name leaves nothing behind even after kill -9, where the file system has them. */
static int pack_by_rename(const struct pack_options *options, struct error *err)
{
    const char *output = options->output;
    char *folder = xstrndup(output, (size_t)(path_leaf(output) - output));
    int fd = open(*folder ? folder : ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    int status = fd < 0 ? pack_under_temporary_name(options, -1, err) : write_zip(options, fd, err);
    if (fd >= 0) {
        fchmod(fd, 0600);
        status = status < 0 ? status : give_name(options, fd, folder, err);
        close(fd);
    }
    free(folder);
    return status;
}

static int pack_to_stream(const struct pack_options *options, int out, struct error *err)
{
    int fd = open_scratch(err);
    if (fd < 0)
        return fd;
    int status = write_zip(options, fd, err);
    if (status == 0)
        status = send_file(fd, out, err);
    close(fd);
    return status;
}

int tracezip_pack(const struct pack_options *options, struct error *err)
{
    /* These become errors, so that the cause is told and nothing is left behind. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (options->text && strcmp(options->text, "-") == 0)
        deepen_pipe(STDIN_FILENO);
    if (strcmp(options->output, "-") == 0)
        return pack_to_stream(options, STDOUT_FILENO, err);

    /* A rename would replace a device, a FIFO or /dev/stdout itself. */
    struct stat target;
    if (stat(options->output, &target) < 0 ||
        (S_ISREG(target.st_mode) && strcmp(options->output, "/dev/stdout") != 0 &&
         !starts_with(options->output, "/dev/fd/")))
        return pack_by_rename(options, err);
    int out = open(options->output, O_WRONLY | O_CLOEXEC);
    if (out < 0)
        return fail_errno(err, "cannot write '%s'", options->output);
    int status = pack_to_stream(options, out, err);
    close(out);
    return status;
}
