/* Where container engines and the kubelet write down a container's name. */
#include <dirent.h>
#include <fcntl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "os/containers.h"

enum {
    FILE_SIZE_MAX = 2 << 20
};

/* Takes over the path. */
static json_t *load(char *path)
{
    struct stat file;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");
    json_t *value = NULL;
    if (stream && fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_size <= FILE_SIZE_MAX)
        value = json_loadf(stream, JSON_DECODE_INT_AS_REAL, NULL);
    if (stream)
        fclose(stream);
    free(path);
    return value;
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text && *text ? text : NULL;
}

static char *name_in_annotations(const json_t *annotations)
{
    static const char *const keys[][3] = {
        {"io.kubernetes.cri.sandbox-namespace", "io.kubernetes.cri.sandbox-name",
         "io.kubernetes.cri.container-name"},
        {"io.kubernetes.pod.namespace", "io.kubernetes.pod.name", "io.kubernetes.container.name"},
    };
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *namespace = text_at(annotations, keys[i][0]),
                   *pod = text_at(annotations, keys[i][1]),
                   *name = text_at(annotations, keys[i][2]);
        /* Kubernetes calls the container that holds a pod's namespaces POD. */
        if (namespace && pod)
            return xformat("%s/%s/%s", namespace, pod, name ? name : "POD");
    }
    const char *name = text_at(annotations, "nerdctl/name");
    return name ? xstrdup(name) : NULL;
}

static char *name_in_bundle(char *path)
{
    json_t *config = load(path);
    char *name = name_in_annotations(json_object_get(config, "annotations"));
    json_decref(config);
    return name;
}

static char *ask_containerd(const char *root, const char *id)
{
    static const char *const states[] = {"containerd", "k3s/containerd", "k0s/containerd"};
    static const char *const namespaces[] = {"k8s.io", "default"};
    char *name = NULL;
    for (size_t i = 0; !name && i < COUNT_OF(states) * COUNT_OF(namespaces); i++)
        name = name_in_bundle(xformat("%s/run/%s/io.containerd.runtime.v2.task/%s/%s/config.json",
                                      root, states[i / COUNT_OF(namespaces)],
                                      namespaces[i % COUNT_OF(namespaces)], id));
    return name;
}

static char *ask_crio(const char *root, const char *id)
{
    return name_in_bundle(
        xformat("%s/run/containers/storage/overlay-containers/%s/userdata/config.json", root, id));
}

static char *ask_docker(const char *root, const char *id)
{
    json_t *settings = load(xformat("%s/etc/docker/daemon.json", root));
    const char *folders[] = {text_at(settings, "data-root"), "/var/lib/docker",
                             "/var/snap/docker/common/var-lib-docker"};
    char *name = NULL;
    for (size_t i = !folders[0]; !name && i < COUNT_OF(folders); i++) {
        json_t *config = load(xformat("%s%s/containers/%s/config.v2.json", root, folders[i], id));
        const char *own = text_at(config, "Name");
        name = name_in_annotations(json_object_get(json_object_get(config, "Config"), "Labels"));
        if (!name && own)
            name = xstrdup(own + (*own == '/'));
        json_decref(config);
    }
    json_decref(settings);
    return name;
}

static char *name_in_storage(const char *folder, const char *id)
{
    static const char *const files[] = {"containers.json", "volatile-containers.json"};
    char *name = NULL;
    for (size_t file = 0; !name && file < COUNT_OF(files); file++) {
        json_t *list =
            load(xformat("%s/containers/storage/overlay-containers/%s", folder, files[file]));
        for (size_t i = 0; !name && i < json_array_size(list); i++) {
            const json_t *entry = json_array_get(list, i);
            const char *listed = text_at(entry, "id"),
                       *first =
                           json_string_value(json_array_get(json_object_get(entry, "names"), 0));
            if (listed && first && strcmp(listed, id) == 0)
                name = xstrdup(first);
        }
        json_decref(list);
    }
    return name;
}

static char *ask_podman(const char *root, const char *id)
{
    const char *home = getenv("HOME");
    char *system = xformat("%s/var/lib", root),
         *own = xformat("%s%s/.local/share", root, home ? home : "");
    char *name = name_in_storage(system, id);
    name = name ? name : name_in_storage(own, id);
    free(system);
    free(own);
    return name;
}

/* It links each container's log as POD_NAMESPACE_NAME-ID.log, whatever the engine. */
static char *ask_kubelet(const char *root, const char *id)
{
    char *folder = xformat("%s/var/log/containers", root), *ending = xformat("-%s.log", id),
         *name = NULL;
    DIR *entries = opendir(folder);
    for (struct dirent *entry; entries && !name && (entry = readdir(entries));) {
        if (!ends_with(entry->d_name, ending))
            continue;
        char *rest = entry->d_name;
        rest[strlen(rest) - strlen(ending)] = '\0';
        const char *pod = strsep(&rest, "_"), *namespace = strsep(&rest, "_");
        if (rest)
            name = xformat("%s/%s/%s", namespace, pod, rest);
    }
    if (entries)
        closedir(entries);
    free(ending);
    free(folder);
    return name;
}

char *container_given_name(const char *id)
{
    static char *(*const sources[])(const char *root, const char *id) = {
        ask_containerd, ask_crio, ask_docker, ask_kubelet, ask_podman};
    /* A container that shares the host's pids reaches the host's files through its first process.
     */
    static const char *const roots[] = {"", "/proc/1/root"};
    size_t root_count = proc_in_pid_namespace() ? 1 : COUNT_OF(roots);
    char *name = NULL;
    for (size_t root = 0; root < root_count && container_id_is_digits(id); root++)
        for (size_t i = 0; !name && i < COUNT_OF(sources); i++)
            name = sources[i](roots[root], id);
    return name;
}
