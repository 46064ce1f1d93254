/* Finds the symbols that a recording lacks, by build-id alone. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/msg.h"
#include "base/text.h"
#include "symbols/naming/internal.h"

enum {
    FOLDER_DEPTH_MAX = 64
};

struct late_file {
    char *path;
    struct build_id id; /* size 0 if it has no note */
    u64 size;
};

/* The richest file so far. */
struct choice {
    const struct build_id *id;
    struct elffile *file;
    int worth;
};

enum {
    WORTH_STRIPPED = 1,
    WORTH_SYMBOLS = 2,
    WORTH_DWARF = 4,
};

static struct elffile *open_elf(const char *path)
{
    struct stat info;
    if (stat(path, &info) < 0 || !S_ISREG(info.st_mode))
        return NULL;
    return elffile_open(open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC));
}

static void scan(struct late_sources *late, const char *path, int depth, struct intern *visited)
{
    struct stat info;
    if (stat(path, &info) < 0) {
        if (!depth)
            msg_warn("cannot read symbols from '%s': %s", path, strerror(errno));
        return;
    }
    u64 key[] = {info.st_dev, info.st_ino};
    u32 known = visited->count;
    if (intern_add(visited, key, sizeof key) < known)
        return;
    struct elffile *file = S_ISREG(info.st_mode) ? open_elf(path) : NULL;
    if (file) {
        GROW(late->files, late->file_capacity, late->file_count + 1);
        late->files[late->file_count++] =
            (struct late_file){xstrdup(path), elffile_build_id(file), (u64)info.st_size};
        elffile_close(file);
    }
    DIR *folder = S_ISDIR(info.st_mode) && depth < FOLDER_DEPTH_MAX ? opendir(path) : NULL;
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        char *inner = xformat("%s/%s", path, entry->d_name);
        /* An unpacked image may link to "/", which is then the whole of this machine. */
        if (entry->d_type != DT_LNK || (stat(inner, &info) == 0 && S_ISREG(info.st_mode)))
            scan(late, inner, depth + 1, visited);
        free(inner);
    }
    closedir(folder);
}

static void scan_once(struct late_sources *late)
{
    struct intern visited = {0};
    for (size_t i = 0; !late->scanned && i < late->options->symbol_path_count; i++)
        scan(late, late->options->symbol_paths[i], 0, &visited);
    intern_free(&visited);
    late->scanned = true;
}

/* Takes over `file`, which may be NULL. */
static void consider(struct choice *choice, struct elffile *file)
{
    if (!file)
        return;
    struct build_id id = elffile_identity(file);
    bool full = elffile_has(file, ".symtab") && elffile_grade(file) != ELF_PARTIAL;
    int worth = WORTH_STRIPPED + full * WORTH_SYMBOLS + source_present(file) * WORTH_DWARF;
    if (build_id_equal(&id, choice->id) && worth > choice->worth) {
        struct elffile *poorer = choice->file;
        choice->file = file;
        choice->worth = worth;
        file = poorer;
    }
    elffile_close(file);
}

static void search_folders(struct late_sources *late, struct choice *choice)
{
    scan_once(late);
    for (size_t i = 0; i < late->file_count; i++) {
        const struct late_file *file = &late->files[i];
        if (file->id.size ? build_id_equal(&file->id, choice->id)
                          : elf_hash_fits_size(choice->id, file->size))
            consider(choice, open_elf(file->path));
    }
    late->matched |= choice->file != NULL;
    late->missed |= !choice->file;
}

/* Says why a file that looks right was of no use. */
static void refuse_namesakes(const struct late_sources *late, const struct image *image)
{
    const char *wanted = path_leaf(image->path);
    size_t length = strlen(wanted) - (ends_with(wanted, " (deleted)") ? strlen(" (deleted)") : 0);
    for (size_t i = 0; i < late->file_count; i++) {
        const struct late_file *file = &late->files[i];
        const char *leaf = path_leaf(file->path);
        char has[BUILD_ID_HEX_SIZE], needs[BUILD_ID_HEX_SIZE];
        if (strncmp(leaf, wanted, length) != 0 || (leaf[length] && leaf[length] != '.'))
            continue;
        msg_warn("refused '%s': its build-id is %s, and the recorded '%s' has %s", file->path,
                 file->id.size ? build_id_hex(&file->id, has) : "missing", image->path,
                 build_id_hex(&image->id, needs));
        return;
    }
}

static void search_elsewhere(struct late_sources *late, struct choice *choice, const char *name,
                             int enough)
{
    char hex[BUILD_ID_HEX_SIZE] = "";
    build_id_hex(choice->id, hex);
    if (choice->worth < enough && enough == WORTH_DWARF) {
        char *path = xformat("/usr/lib/debug/.build-id/%.2s/%s.debug", hex, hex + 2);
        consider(choice, open_elf(path));
        free(path);
    }
    if (choice->worth < enough && late->options->debuginfod)
        consider(choice, debuginfod_open(choice->id, name, &late->dead_servers));
}

struct elffile *late_open(struct late_sources *late, const struct image *image, bool need_dwarf)
{
    struct choice choice = {.id = &image->id};
    search_folders(late, &choice);
    if (!choice.file)
        refuse_namesakes(late, image);
    /* The store keeps no debug info, but the binary may still be where it ran. */
    if (need_dwarf && choice.worth < WORTH_DWARF && image->path[0] == '/')
        consider(&choice, open_elf(image->path));
    search_elsewhere(late, &choice, image->path, need_dwarf ? WORTH_DWARF : WORTH_SYMBOLS);
    return choice.file;
}

struct elffile *late_open_id(struct late_sources *late, const struct build_id *id)
{
    struct choice choice = {.id = id};
    search_folders(late, &choice);
    if (!choice.file)
        search_elsewhere(late, &choice, "shared debug info", WORTH_DWARF);
    return choice.file;
}

void late_free(struct late_sources *late)
{
    if (late->options->symbol_path_count && late->missed && !late->matched) {
        msg_warn("--symbols added nothing: no file there has a build-id that the trace needs");
        msg_fix("give the unstripped binary or the debug file of the very build that was recorded");
    }
    for (size_t i = 0; i < late->file_count; i++)
        free(late->files[i].path);
    free(late->files);
}
