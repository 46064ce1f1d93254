/* Inside the locator: one search for one mapping's file. */
#pragma once

#include <sys/stat.h>

#include "os/maps.h"
#include "symbols/capture/locate.h"

#define DELETED " (deleted)"

/* One state of one file: any change makes it another. */
struct seen_file {
    bool read;
    bool kept;
    bool stacked;       /* on a file system whose device in stat need not be the one in records */
    u32 generation;     /* 0 if unknown */
    struct build_id id; /* size 0 unless it is an ELF file */
};

/* How a candidate was come by. */
enum route {
    AS_PROGRAM, /* /proc/PID/exe */
    AS_MAPPING, /* /proc/PID/map_files */
    IN_ITS_ROOT,
    IN_OWN_ROOT,
    IN_OTHER_ROOT,
};

struct search {
    struct locator *locator;
    const struct wanted *wanted;
    char *path;
    pid_t pid;
    struct gate *gate; /* the process's; NULL if unknown */
    bool in_own_root;  /* the candidate is in a folder that is also our root */
    bool has_maps;
    struct proc_maps maps;
    bool changed; /* the very inode was found, with other contents */
    enum finding finding;
    u32 found; /* an index in the locator's files */
};

static inline void search_miss(struct search *search, enum finding why)
{
    search->finding = MAX(search->finding, why);
}

/* proof.c */

/* The process's present mapping of the wanted file, or NULL. */
const struct proc_mapping *proof_mapping(struct search *search);
/* Where that file's first byte is in the process's memory; 0 unless it is surely the same file. */
u64 proof_load_address(struct search *search);
/* Learns what `fd`'s file system adds to a file's identity. */
void proof_read_system(int fd, const struct stat *info, struct seen_file *file);
bool proof_holds(struct search *search, const struct stat *info, const struct seen_file *file,
                 enum route route);
