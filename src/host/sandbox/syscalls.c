#include "host/sandbox/syscalls.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "host/sandbox/steps.h"

/* Calls that came after Linux 6.4 have these numbers everywhere, and look as they did before it. */
#define FIRST_UNREVIEWED 451
#define LAST_UNREVIEWED 511

#define S(name) SCMP_SYS(name)
/* The kernel ignores the upper half of an int, so a rule that refuses a value must too. */
#define IS(argument, value)                             \
    {                                                   \
        argument, SCMP_CMP_MASKED_EQ, UINT32_MAX, value \
    }
#define MASKED(argument, mask, value)             \
    {                                             \
        argument, SCMP_CMP_MASKED_EQ, mask, value \
    }
#define IS_NOT(argument, value)         \
    {                                   \
        argument, SCMP_CMP_NE, value, 0 \
    }
#define SOCKET_TYPE(type) MASKED(1, 0xf, type)

/* clang-format off */
static const int refused[] = {
    /* Other programs, and other processes. */
    S(execve), S(execveat), S(fork), S(vfork), S(ptrace), S(process_vm_readv), S(process_vm_writev),
    S(process_madvise), S(kcmp), S(pidfd_open), S(pidfd_getfd), S(pidfd_send_signal), S(tkill),
    S(migrate_pages), S(setsid), S(setpgid),
    /* Passing descriptors, which vgpud would have to wait to close. */
    S(sendmsg), S(sendmmsg),
    /* Ways out of the view. */
    S(unshare), S(setns), S(mount), S(umount2), S(pivot_root), S(chroot), S(open_tree),
    S(move_mount), S(fsopen), S(fsconfig), S(fsmount), S(fspick), S(mount_setattr),
    S(open_by_handle_at), S(name_to_handle_at), S(fanotify_init), S(inotify_add_watch),
    /* Links and nodes to mislead others with, and changes that Landlock does not govern. */
    S(symlink), S(symlinkat), S(link), S(linkat), S(mknod), S(mknodat), S(truncate),
    S(chmod), S(fchmod), S(fchmodat), S(chown), S(fchown), S(lchown), S(fchownat),
    S(setxattr), S(lsetxattr), S(fsetxattr), S(removexattr), S(lremovexattr), S(fremovexattr),
    /* Large parts of the kernel that no driver needs. io_uring would also get round this filter. */
    S(io_uring_setup), S(io_uring_enter), S(io_uring_register), S(bpf), S(perf_event_open),
    S(userfaultfd), S(add_key), S(request_key), S(keyctl), S(modify_ldt), S(vmsplice), S(syslog),
    /* The machine itself. */
    S(init_module), S(finit_module), S(delete_module), S(kexec_load), S(kexec_file_load),
    S(reboot), S(swapon), S(swapoff), S(acct), S(quotactl), S(iopl), S(ioperm), S(settimeofday),
    S(clock_settime), S(clock_adjtime), S(adjtimex), S(sethostname), S(setdomainname), S(vhangup),
};

/* With a namespace of its own, these reach nobody else. */
static const int refused_in_shared_namespace[] = {
    S(shmget), S(shmat), S(shmctl), S(semget), S(semop), S(semtimedop), S(semctl), S(msgget),
    S(msgsnd), S(msgrcv), S(msgctl), S(mq_open), S(mq_unlink),
};

/* Their first argument is a process. */
static const int signalling[] = {S(kill), S(tgkill), S(rt_sigqueueinfo), S(rt_tgsigqueueinfo)};

/* A relay moves bytes between descriptors that it has been given. */
static const int for_relays[] = {
    S(read), S(readv), S(write), S(writev), S(recvfrom), S(recvmsg), S(sendto), S(sendmsg),
    S(poll), S(ppoll), S(shutdown), S(getsockopt), S(setsockopt), S(close), S(fstat),
    S(brk), S(mmap), S(mremap), S(munmap), S(mprotect), S(madvise), S(futex), S(getrandom),
    S(clock_gettime), S(gettimeofday), S(time), S(clock_nanosleep), S(nanosleep), S(sched_yield),
    S(sched_getaffinity), S(getcpu), S(getrusage), S(getpid), S(gettid), S(rt_sigaction),
    S(rt_sigprocmask), S(rt_sigreturn), S(sigaltstack), S(restart_syscall), S(exit), S(exit_group),
};
/* clang-format on */

static const struct {
    int call;
    struct scmp_arg_cmp when;
} refused_uses[] = {
    {S(clone), MASKED(0, CLONE_THREAD, 0)},
    /* The driver listens on a unix socket. A datagram can be sent to any name with no connect. */
    {S(socket), IS_NOT(0, AF_UNIX)},
    {S(socket), SOCKET_TYPE(SOCK_DGRAM)},
    {S(socket), SOCKET_TYPE(SOCK_RAW)},
    {S(socketpair), IS_NOT(0, AF_UNIX)},
    {S(socketpair), SOCKET_TYPE(SOCK_DGRAM)},
    {S(socketpair), SOCKET_TYPE(SOCK_RAW)},
    /* Signals by way of a descriptor, and typing into vgpud's terminal. */
    {S(fcntl), IS(1, F_SETOWN)},
    {S(fcntl), IS(1, F_SETOWN_EX)},
    {S(ioctl), IS(1, FIOSETOWN)},
    {S(ioctl), IS(1, SIOCSPGRP)},
    {S(ioctl), IS(1, TIOCSTI)},
    {S(ioctl), IS(1, TIOCLINUX)},
    {S(ioctl), IS(1, TIOCSPGRP)},
    {S(ioctl), IS(1, TIOCSETD)},
    /* vgpud would wait for a terminal that is stopped. */
    {S(ioctl), IS(1, TCXONC)},
    {S(prlimit64), IS_NOT(0, 0)},
    {S(prctl), IS(0, PR_SET_PDEATHSIG)},
    {S(prctl), IS(0, PR_SET_DUMPABLE)},
    /* Before Linux 6.2, Landlock takes this for reading. */
    {S(open), MASKED(1, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC)},
    {S(openat), MASKED(2, O_ACCMODE | O_TRUNC, O_RDONLY | O_TRUNC)},
    {S(open), MASKED(1, O_ACCMODE, O_ACCMODE)},
    {S(openat), MASKED(2, O_ACCMODE, O_ACCMODE)},
};

/* Keeps the first failure, so that rules can be added straight through. */
struct builder {
    scmp_filter_ctx filter;
    int status;
};

static void add(struct builder *builder, uint32_t action, int call, const struct scmp_arg_cmp *when)
{
    if (!builder->status)
        builder->status = seccomp_rule_add_array(builder->filter, action, call, when ? 1 : 0, when);
}

static void add_each(struct builder *builder, uint32_t action, const int *calls, size_t count,
                     const struct scmp_arg_cmp *when)
{
    for (size_t i = 0; i < count; i++)
        add(builder, action, calls[i], when);
}

static void add_worker_rules(struct builder *builder, const struct sandbox *sandbox)
{
    const uint32_t refuse = SCMP_ACT_ERRNO(EPERM), absent = SCMP_ACT_ERRNO(ENOSYS);
    add_each(builder, refuse, refused, COUNT_OF(refused), NULL);
    if (!sandbox_has(sandbox, LAYER_NETWORK))
        add_each(builder, refuse, refused_in_shared_namespace,
                 COUNT_OF(refused_in_shared_namespace), NULL);
    add_each(builder, refuse, signalling, COUNT_OF(signalling),
             &(struct scmp_arg_cmp)IS_NOT(0, getpid()));
    for (size_t i = 0; i < COUNT_OF(refused_uses); i++)
        add(builder, refuse, refused_uses[i].call, &refused_uses[i].when);
    /* The driver looks for an MPS server, and this is the answer that it goes on after. */
    add(builder, SCMP_ACT_ERRNO(ENOENT), S(connect), NULL);
    /* A filter cannot read the flags of these two, and libc falls back to the older calls. */
    add(builder, absent, S(clone3), NULL);
    add(builder, absent, S(openat2), NULL);
    for (int call = FIRST_UNREVIEWED; call <= LAST_UNREVIEWED; call++)
        add(builder, absent, call, NULL);
}

static void add_relay_rules(struct builder *builder)
{
    add_each(builder, SCMP_ACT_ALLOW, for_relays, COUNT_OF(for_relays), NULL);
    add(builder, SCMP_ACT_ALLOW, S(tgkill), &SCMP_A0(SCMP_CMP_EQ, getpid(), 0)); /* for abort */
}

scmp_filter_ctx syscall_filter_build(const struct sandbox *sandbox, enum sandbox_role role)
{
    bool is_worker = role == SANDBOX_WORKER;
    struct builder builder = {seccomp_init(is_worker ? SCMP_ACT_ALLOW : SCMP_ACT_ERRNO(EPERM)), 0};
    builder.status = builder.filter ? seccomp_attr_set(builder.filter, SCMP_FLTATR_ACT_BADARCH,
                                                       SCMP_ACT_KILL_PROCESS)
                                    : -ENOSYS;
    if (is_worker)
        add_worker_rules(&builder, sandbox);
    else
        add_relay_rules(&builder);
    if (!builder.status)
        return builder.filter;
    seccomp_release(builder.filter);
    errno = -builder.status;
    return NULL;
}

bool filter_syscalls(const struct entry *entry, struct error *error)
{
    scmp_filter_ctx filter = syscall_filter_build(&entry->sandbox, entry->role);
    int status = filter ? seccomp_load(filter) : -errno;
    seccomp_release(filter);
    return status == 0 || fail(error, "cannot load a filter: %s. It takes CONFIG_SECCOMP_FILTER.",
                               strerror(-status));
}
