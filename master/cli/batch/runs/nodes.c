/* Runs that are made on a cluster's node, and looked at from another host. */
#include "master/cli/batch/runs/runs.h"
#include "master/os/host.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define LOG_LINK "slurm.log"
#define OUT_OF_MEMORY "Slurm ended it for its memory; ask for more with -sbatch --mem=SIZE"
#define ZFS_MAGIC 0x2fc12fc1

/* 0 if the file is not there. */
static dev_t find_device(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? status.st_dev : 0;
}

/* Where the file system that has the file, or would have it, is mounted; escaped as in a URL. */
static char *find_mount(const char *path)
{
    g_autofree char *mount = g_strdup(path);
    for (;;) {
        g_autofree char *above = g_path_get_dirname(mount);
        dev_t device = find_device(mount);
        if (strcmp(above, mount) == 0 || (device != 0 && device != find_device(above)))
            return g_uri_escape_string(mount, "/", FALSE);
        g_free(mount);
        mount = g_steal_pointer(&above);
    }
}

/* A node's root may come over the network, and is still not the login node's. */
static bool is_local(const char *path)
{
    static const uint32_t kinds[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,     F2FS_SUPER_MAGIC, ZFS_MAGIC,
        TMPFS_MAGIC,      RAMFS_MAGIC,     OVERLAYFS_SUPER_MAGIC, SQUASHFS_MAGIC};
    struct statfs system = {0};
    statfs(path, &system);
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    }
    return find_device(path) == find_device("/");
}

/* What lies with the results is seen by all. */
void node_place_inputs(json_t *inputs, const char *out)
{
    const char *key;
    json_t *input;
    json_object_foreach (inputs, key, input) {
        g_autofree char *path = g_uri_unescape_string(key, NULL), *mount = find_mount(path);
        if (find_device(path) == find_device(out))
            continue;
        json_object_set_new(input, "mount", json_string(mount));
        if (!is_local(path))
            continue;
        json_object_set_new(input, "host", json_string(g_get_host_name()));
        json_object_set_new(input, "time", json_integer(time(NULL)));
    }
}

/* A site may give each job a /tmp of its own, so even its own host need not have a local file.
 * Another host's file counts once it has changed, as an update of all nodes changes it. */
bool node_hides_input(const char *path, const json_t *input)
{
    const char *host = member_text(input, "host"), *mount = member_text(input, "mount");
    struct stat status;
    bool is_absent = stat(path, &status) != 0;
    if (host != NULL)
        return is_absent || (strcmp(host, g_get_host_name()) != 0 &&
                             status.st_ctime <= member_integer(input, "time"));
    g_autofree char *here = mount != NULL && is_absent ? find_mount(path) : NULL;
    return here != NULL && strcmp(here, mount) != 0;
}

void node_link_log(const struct batch_plan *plan, const struct batch_run *run)
{
    g_autofree char *log = g_file_read_link("/proc/self/fd/2", NULL);
    g_autofree char *link = plan_path(plan, run, LOG_LINK);
    if (log != NULL && g_file_test(log, G_FILE_TEST_IS_REGULAR))
        (void)!symlink(log, link);
}

/* The log of a job that was requeued tells of each end. */
char *node_explain_end(const struct batch_plan *plan, const struct batch_run *run)
{
    static const char *const causes[][2] = {
        {"DUE TO TIME LIMIT",
         "Slurm ended it at its time limit; ask for more with -sbatch --time=TIME"},
        {"exceeded memory limit", OUT_OF_MEMORY},
        {"kill event", OUT_OF_MEMORY},
        {"DUE TO PREEMPTION", "Slurm preempted it"},
        {"DUE TO NODE FAILURE", "its node failed"},
    };
    g_autofree char *link = plan_path(plan, run, LOG_LINK), *log = NULL;
    g_autofree char *record = plan_path(plan, run, RECORD_FILE);
    if (access(record, F_OK) == 0 || !g_file_get_contents(link, &log, NULL, NULL))
        return g_strdup("");
    const char *last = NULL,
               *cause = "it was cut off, or still runs; see " LOG_LINK " in its folder";
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        const char *found = g_strrstr(log, causes[i][0]);
        if (found != NULL && (last == NULL || found > last)) {
            last = found;
            cause = causes[i][1];
        }
    }
    return g_strdup(cause);
}
