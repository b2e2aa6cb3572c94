/* Holds a process to its view with no need for privilege, and away from other processes. */
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/sandbox/steps.h"

/* Newer than the oldest headers that vgpu builds with. */
#define FIRST_RIGHTS ((UINT64_C(1) << 13) - 1)
#define RIGHT_TO_MOVE (UINT64_C(1) << 13)
#define RIGHT_TO_TRUNCATE (UINT64_C(1) << 14)
#define TCP_BIND_AND_CONNECT 3
#define ABSTRACT_SOCKETS_AND_SIGNALS 3

#define READING (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)
#define WRITING (LANDLOCK_ACCESS_FS_WRITE_FILE | RIGHT_TO_TRUNCATE)
#define MAKING                                                                                    \
    (LANDLOCK_ACCESS_FS_MAKE_REG | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE | \
     LANDLOCK_ACCESS_FS_REMOVE_DIR | RIGHT_TO_MOVE)

struct restrictions {
    uint64_t files, network, scopes;
};

static struct restrictions known_to(long version)
{
    return (struct restrictions){
        FIRST_RIGHTS | (version >= 2 ? RIGHT_TO_MOVE : 0) | (version >= 3 ? RIGHT_TO_TRUNCATE : 0),
        version >= 4 ? TCP_BIND_AND_CONNECT : 0,
        version >= 6 ? ABSTRACT_SOCKETS_AND_SIGNALS : 0,
    };
}

static bool allow(int ruleset, const struct opening *opening, uint64_t known)
{
    static const uint64_t rights[] = {
        [ACCESS_READ] = READING,
        [ACCESS_WRITE] = READING | WRITING,
        [ACCESS_OWN] = READING | WRITING | MAKING,
    };
    struct landlock_path_beneath_attr rule = {rights[opening->access] & known,
                                              open(opening->path, O_PATH | O_CLOEXEC)};
    if (!opening->is_folder)
        rule.allowed_access &= ~LANDLOCK_ACCESS_FS_READ_DIR;
    if (rule.parent_fd < 0 ||
        syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) < 0)
        return false;
    /* A rule belongs to an inode, and /proc makes a new one for a folder that nobody holds. */
    return !strncmp(opening->path, "/proc/", strlen("/proc/")) || close(rule.parent_fd) == 0;
}

bool limit_files(const struct entry *entry, struct error *error)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    struct restrictions known = known_to(version);
    int ruleset =
        version < 1 ? -1 : (int)syscall(SYS_landlock_create_ruleset, &known, sizeof known, 0);
    if (ruleset < 0)
        return fail(error, "%s. It takes Linux 5.13, with landlock among its security modules.",
                    strerror(errno));
    for (size_t i = 0; i < entry->view.count; i++)
        if (!allow(ruleset, &entry->view.openings[i], known.files))
            return fail(error, "cannot allow %.300s: %s.", entry->view.openings[i].path,
                        strerror(errno));
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail(error, "cannot enforce its rules: %s.", strerror(errno));
    close(ruleset);
    return true;
}
