/* Who a confined process is, and how much it may take. */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/sandbox/steps.h"

#define MOST_OPEN_FILES 4096
#define MOST_THREADS_OF_A_TENANT 8192
#define FIRST_FOR_THE_OOM_KILLER "500"

static bool lower_limit(int resource, rlim_t most)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = min_u64(limit.rlim_max, most);
    return setrlimit(resource, &limit) == 0;
}

/* The driver reserves terabytes of addresses, so there is no limit on those. */
bool limit_resources(const struct entry *entry, struct error *error)
{
    /* The kernel counts threads by uid, so a shared one would count the user's other programs. */
    bool has_own_uid = entry->role == SANDBOX_WORKER && sandbox_has(&entry->sandbox, LAYER_UID);
    if (!lower_limit(RLIMIT_NOFILE, MOST_OPEN_FILES) || !lower_limit(RLIMIT_MSGQUEUE, 0) ||
        !lower_limit(RLIMIT_RTPRIO, 0) || !lower_limit(RLIMIT_NICE, 0) ||
        (has_own_uid && !lower_limit(RLIMIT_NPROC, MOST_THREADS_OF_A_TENANT)))
        return fail(error, "cannot set a limit: %s.", strerror(errno));
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    bool raised = score >= 0 && write(score, FIRST_FOR_THE_OOM_KILLER, 3) == 3;
    if (score >= 0)
        close(score);
    return raised || fail(error, "cannot write /proc/self/oom_score_adj: %s.", strerror(errno));
}

bool become_tenant(const struct entry *entry, struct error *error)
{
    gid_t groups[MOST_OPENINGS];
    size_t count = 0;
    for (size_t i = 0; i < entry->view.count; i++) {
        gid_t group = entry->view.openings[i].group;
        if (group && (!count || groups[count - 1] != group))
            groups[count++] = group;
    }
    uid_t uid = entry->sandbox.uid;
    return (setgroups(count, groups) == 0 && setresgid(uid, uid, uid) == 0 &&
            setresuid(uid, uid, uid) == 0) ||
           fail(error,
                "cannot become uid %u: %s. Give --uids a range that exists in this container.", uid,
                strerror(errno));
}

bool drop_privileges(const struct entry *entry, struct error *error)
{
    (void)entry;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {{0}};
    return (syscall(SYS_capset, &header, none) == 0 &&
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0) ||
           fail(error, "cannot give them up: %s.", strerror(errno));
}

/* The limit alone would not stop a dump into a pipe, nor a debugger with the same uid. */
bool forbid_dumps(const struct entry *entry, struct error *error)
{
    (void)entry;
    return (lower_limit(RLIMIT_CORE, 0) && prctl(PR_SET_DUMPABLE, 0) == 0) ||
           fail(error, "cannot forbid them: %s.", strerror(errno));
}

bool end_with_parent(const struct entry *entry, struct error *error)
{
    return (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == entry->parent) ||
           fail(error, "vgpud has ended");
}
