/* Where distributions put perf, and how they install it. */
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "record/perf/perfpick.h"

#define CANDIDATE_LIMIT 64

static bool is_script(const char *path)
{
    char magic[2];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool script = pread_all(fd, magic, sizeof magic, 0) == 0 && memcmp(magic, "#!", 2) == 0;
    close(fd);
    return script;
}

static struct perfpick_candidate *append(struct perfpick_candidates *all, const char *path)
{
    GROW(all->list, all->capacity, all->count + 1);
    all->list[all->count].path = xstrdup(path);
    return &all->list[all->count++];
}

/* Two names of one file both stay if they are in linux-tools, where the name is the version. */
static void add_file(struct perfpick_candidates *all, const char *path)
{
    struct stat info;
    if (all->count == CANDIDATE_LIMIT || stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return;
    for (size_t i = 0; i < all->count && !strstr(path, "/linux-tools/"); i++) {
        if (all->list[i].device == info.st_dev && all->list[i].inode == info.st_ino)
            return;
    }
    struct perfpick_candidate *candidate = append(all, path);
    candidate->device = info.st_dev;
    candidate->inode = info.st_ino;
    candidate->script = is_script(path);
}

/* Adds ROOT FOLDER/NAME SUFFIX for each NAME that matches. */
static void add_matches(struct perfpick_candidates *all, const char *root, const char *folder,
                        const char *pattern, const char *suffix)
{
    char *place = xformat("%s%s", root, folder);
    DIR *dir = opendir(place);
    for (struct dirent *entry; dir && (entry = readdir(dir));) {
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0) {
            char *path = xformat("%s/%s%s", place, entry->d_name, suffix);
            add_file(all, path);
            free(path);
        }
    }
    if (dir)
        closedir(dir);
    free(place);
}

static void add_folder(struct perfpick_candidates *all, const char *root, const char *folder,
                       const char *name, bool versions)
{
    if (starts_with(folder, root) && folder[strlen(root)] == '/')
        root = "";
    char *path = xformat("%s%s/%s", root, folder, name);
    add_file(all, path);
    free(path);
    if (versions)
        add_matches(all, root, folder, "perf[_-][0-9]*.[0-9]*", "");
}

/* A relative folder is left out: as root, a file in the working folder is not to be run. */
static void add_path(struct perfpick_candidates *all, const char *root, const char *folders,
                     const char *name, bool versions)
{
    char *copy = xstrdup(folders ? folders : ""), *rest = copy;
    for (const char *folder; (folder = strsep(&rest, ":"));) {
        if (folder[0] == '/')
            add_folder(all, root, folder, name, versions);
    }
    free(copy);
}

void perfpick_search(const char *root, struct perfpick_candidates *all)
{
    add_path(all, root, getenv("PATH"), "perf", true);
    add_path(all, root, "/usr/local/bin:/usr/bin:/usr/sbin:/bin", "perf", true);
    add_matches(all, root, "/usr/lib/linux-tools", "*", "/perf");
    add_matches(all, root, "/usr/lib", "linux-*tools-*", "/perf");
    add_matches(all, root, "/usr/libexec", "perf.[0-9]*", "");
}

void perfpick_add_named(const char *name, struct perfpick_candidates *all)
{
    if (!strchr(name, '/'))
        add_path(all, "", getenv("PATH"), name, false);
    while (all->count > 1)
        free(all->list[--all->count].path);
    if (!all->count)
        append(all, name);
}

/* The words of ID and then ID_LIKE in os-release, each between spaces. */
static void read_distribution(const char *root, struct buf *words)
{
    static const char *const files[] = {"etc", "usr/lib"}, *const keys[] = {"\nID=", "\nID_LIKE="};
    struct buf text = {0};
    buf_puts(&text, "\n");
    for (size_t i = 0; i < COUNT_OF(files) && text.size == 1; i++) {
        char *path = xformat("%s/%s/os-release", root, files[i]);
        read_file(path, 65536, &text);
        free(path);
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *value = strstr(buf_cstr(&text), keys[i]);
        if (!value)
            continue;
        value += strlen(keys[i]);
        value += strspn(value, "\"'");
        buf_printf(words, " %.*s ", (int)strcspn(value, "\"'\n"), value);
    }
    buf_free(&text);
}

/* Ubuntu has a package for each of its own kernels, and none for a container's foreign host. */
static char *ubuntu_command(const char *release)
{
    static const char *const flavours[] = {"-generic", "-azure",  "-aws",       "-gcp",
                                           "-gke",     "-oracle", "-lowlatency"};
    const char *package = "generic";
    for (size_t i = 0; i < COUNT_OF(flavours); i++) {
        if (ends_with(release, flavours[i]))
            package = release;
    }
    return xformat("apt-get install linux-tools-%s", package);
}

char *perfpick_install_command(const char *root, const char *release)
{
    static const char *const commands[][2] = {
        {" debian ", "apt-get install linux-perf"},
        {" alpine ", "apk add perf"},
        {" wolfi ", "apk add perf"},
        {" mariner ", "tdnf install kernel-tools"},
        {" azurelinux ", "tdnf install kernel-tools"},
        {" amzn ", "yum install perf"},
        {" fedora ", "dnf install perf"},
        {" rhel ", "dnf install perf"},
        {" suse ", "zypper install perf"},
        {" arch ", "pacman -S perf"},
    };
    struct buf words = {0};
    read_distribution(root, &words);
    char *command = strstr(buf_cstr(&words), " ubuntu ") ? ubuntu_command(release) : NULL;
    for (size_t i = 0; !command && i < COUNT_OF(commands); i++) {
        if (strstr(buf_cstr(&words), commands[i][0]))
            command = xstrdup(commands[i][1]);
    }
    buf_free(&words);
    return command ? command : xstrdup("install your distribution's perf package");
}
