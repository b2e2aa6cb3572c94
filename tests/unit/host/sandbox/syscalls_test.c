/* Runs the compiled filters on calls that must never be made for real, so none is made. */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "host/sandbox/syscalls.h"
#include "testing.h"

#define ALLOWED SECCOMP_RET_ALLOW
#define REFUSED (SECCOMP_RET_ERRNO | EPERM)
#define ABSENT (SECCOMP_RET_ERRNO | ENOSYS)
#define HIGH_BIT (UINT64_C(1) << 32)

#define VERDICT(call, ...) \
    run(&(struct seccomp_data){call, seccomp_arch_native(), 0, {__VA_ARGS__}})

static struct sock_filter program[BPF_MAXINSNS];

static void compile(enum sandbox_role role, unsigned layers)
{
    scmp_filter_ctx filter = syscall_filter_build(&(struct sandbox){.layers = layers}, role);
    int file = memfd_create("filter", 0);
    assert_non_null(filter);
    assert_int_equal(seccomp_export_bpf(filter, file), 0);
    assert_true(pread(file, program, sizeof program, 0) > 0);
    seccomp_release(filter);
    close(file);
}

static uint32_t run(const struct seccomp_data *call)
{
    uint32_t value = 0;
    for (const struct sock_filter *step = program;; step++) {
        switch (step->code) {
        case BPF_LD | BPF_ABS:
            memcpy(&value, (const char *)call + step->k, sizeof value);
            break;
        case BPF_ALU | BPF_AND:
            value &= step->k;
            break;
        case BPF_JMP | BPF_JA:
            step += step->k;
            break;
        case BPF_JMP | BPF_JEQ:
            step += value == step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JGE:
            step += value >= step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JGT:
            step += value > step->k ? step->jt : step->jf;
            break;
        default:
            assert_int_equal(step->code, BPF_RET);
            return step->k;
        }
    }
}

static void a_worker_gets_no_socket_but_a_connected_unix_one(void **state)
{
    (void)state;
    compile(SANDBOX_WORKER, ALL_LAYERS);
    assert_int_equal(VERDICT(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC), ALLOWED);
    assert_int_equal(VERDICT(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC), REFUSED);
    assert_int_equal(VERDICT(SYS_socketpair, AF_UNIX, SOCK_RAW), REFUSED);
    /* vsock belongs to no network namespace, so this rule alone keeps a worker from the VMs. */
    assert_int_equal(VERDICT(SYS_socket, AF_VSOCK, SOCK_STREAM), REFUSED);
    assert_int_equal(VERDICT(SYS_socket, AF_VSOCK | HIGH_BIT, SOCK_STREAM), REFUSED);
    assert_int_equal(VERDICT(SYS_socket, AF_NETLINK, SOCK_SEQPACKET), REFUSED);
    assert_int_equal(VERDICT(SYS_io_uring_setup, 1), REFUSED);
    assert_int_equal(VERDICT(SYS_connect, 3), SECCOMP_RET_ERRNO | ENOENT);
}

static void a_worker_can_reach_no_process_but_itself(void **state)
{
    (void)state;
    compile(SANDBOX_WORKER, ALL_LAYERS);
    assert_int_equal(VERDICT(SYS_tgkill, getpid(), getpid(), SIGABRT), ALLOWED);
    assert_int_equal(VERDICT(SYS_tgkill, getppid(), getppid(), SIGKILL), REFUSED);
    assert_int_equal(VERDICT(SYS_kill, -1, SIGKILL), REFUSED);
    assert_int_equal(VERDICT(SYS_kill, 0, SIGKILL), REFUSED);
    assert_int_equal(VERDICT(SYS_fcntl, 3, F_SETOWN | HIGH_BIT), REFUSED);
    assert_int_equal(VERDICT(SYS_fcntl, 3, F_SETFD), ALLOWED);
    assert_int_equal(VERDICT(SYS_ioctl, 2, TIOCSTI | HIGH_BIT), REFUSED);
    assert_int_equal(VERDICT(SYS_ioctl, 2, TCXONC), REFUSED);
    assert_int_equal(VERDICT(SYS_sendmsg, 7), REFUSED);
    assert_int_equal(VERDICT(SYS_prlimit64, getppid()), REFUSED);
    assert_int_equal(VERDICT(SYS_ptrace, 0), REFUSED);
    assert_int_equal(VERDICT(SYS_process_vm_writev, 1), REFUSED);
    assert_int_equal(VERDICT(SYS_prctl, PR_SET_PDEATHSIG), REFUSED);
    assert_int_equal(VERDICT(SYS_clone, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD), ALLOWED);
    assert_int_equal(VERDICT(SYS_clone, CLONE_NEWUSER), REFUSED);
    assert_int_equal(VERDICT(SYS_clone3, 0), ABSENT);
}

static void a_worker_cannot_change_the_machine(void **state)
{
    (void)state;
    compile(SANDBOX_WORKER, ALL_LAYERS);
    const int calls[] = {SYS_execve,       SYS_mount,  SYS_unshare,    SYS_setns,  SYS_bpf,
                         SYS_finit_module, SYS_reboot, SYS_kexec_load, SYS_keyctl, SYS_fchownat};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_int_equal(VERDICT(calls[i], 0), REFUSED);
    assert_int_equal(VERDICT(SYS_openat, 0, 0, O_RDONLY | O_TRUNC), REFUSED);
    assert_int_equal(VERDICT(SYS_openat, 0, 0, O_WRONLY | O_TRUNC), ALLOWED);
    assert_int_equal(VERDICT(452 /* fchmodat2 */, 0), ABSENT);
    assert_int_equal(run(&(struct seccomp_data){.arch = SCMP_ARCH_X86}), SECCOMP_RET_KILL_PROCESS);
}

static void system_v_objects_need_a_namespace(void **state)
{
    (void)state;
    compile(SANDBOX_WORKER, ALL_LAYERS);
    assert_int_equal(VERDICT(SYS_shmget, 0), ALLOWED);
    compile(SANDBOX_WORKER, ALL_LAYERS & ~LAYER_BIT(LAYER_NETWORK));
    assert_int_equal(VERDICT(SYS_shmget, 0), REFUSED);
}

static void a_relay_can_open_nothing(void **state)
{
    (void)state;
    compile(SANDBOX_RELAY, ALL_LAYERS);
    const int calls[] = {SYS_openat, SYS_socket, SYS_connect, SYS_unlinkat,
                         SYS_clone,  SYS_execve, SYS_kill,    SYS_ioctl};
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        assert_int_equal(VERDICT(calls[i], 1, 1), REFUSED);
    assert_int_equal(VERDICT(SYS_recvmsg, 3), ALLOWED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_worker_gets_no_socket_but_a_connected_unix_one),
        cmocka_unit_test(a_worker_can_reach_no_process_but_itself),
        cmocka_unit_test(a_worker_cannot_change_the_machine),
        cmocka_unit_test(system_v_objects_need_a_namespace),
        cmocka_unit_test(a_relay_can_open_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
