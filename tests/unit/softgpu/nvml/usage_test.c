/*
 * What NVML shows of other processes. This one never starts the driver: its children stand for one
 * vgpud's workers, and each monitor is a child too.
 */
#include <nvml.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"

static const char endless[] = ".version 8.0\n.target sm_75\n.address_size 64\n"
                              ".entry endless() { again: bra again; }";

static struct view {
    nvmlMemory_t memory;
    nvmlUtilization_t rates;
    unsigned count;
    nvmlProcessInfo_t processes[4];
    nvmlReturn_t without_room, fan;
} * view;

static int monitor(void)
{
    nvmlDevice_t device;
    unsigned none = 0, speed;
    view->count = COUNT_OF(view->processes);
    if (nvmlInit() ||
        nvmlDeviceGetHandleByUUID("GPU-50f73c1d-8a62-4e05-9bd4-27e16c90af00", &device))
        return 1;
    view->without_room = nvmlDeviceGetComputeRunningProcesses(device, &none, NULL);
    view->fan = nvmlDeviceGetFanSpeed(device, &speed);
    return nvmlDeviceGetMemoryInfo(device, &view->memory) ||
           nvmlDeviceGetUtilizationRates(device, &view->rates) ||
           nvmlDeviceGetComputeRunningProcesses(device, &view->count, view->processes);
}

static int monitor_of_another_parent(void)
{
    return in_child_process(monitor);
}

static void look(int (*observer)(void))
{
    assert_int_equal(in_child_process(observer), 0);
}

/* It holds one granule, and runs until it is killed. */
static pid_t start_worker(bool busy)
{
    int ready[2];
    assert_ok(pipe(ready));
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (pid == 0) {
        CUmodule module;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        open_device(NULL);
        if (busy)
            assert_ok(cuLaunchKernel(load_kernel(endless, "endless", &module), 1, 1, 1, 1, 1, 1, 0,
                                     stream, NULL, NULL));
        close(ready[1]);
        for (;;)
            pause();
    }
    char nothing;
    close(ready[1]);
    assert_int_equal(read(ready[0], &nothing, 1), 0);
    close(ready[0]);
    return pid;
}

static void kill_worker(pid_t pid)
{
    assert_ok(kill(pid, SIGKILL));
    assert_int_equal(waitpid(pid, NULL, 0), pid);
}

static void peers_memory_counts_until_they_are_killed(void **state)
{
    (void)state;
    pid_t first = start_worker(false), second = start_worker(false);
    look(monitor);
    assert_int_equal(view->memory.used, 2 * GRANULE);
    assert_int_equal(view->count, 2);
    assert_int_equal(view->without_room, NVML_ERROR_INSUFFICIENT_SIZE);
    assert_int_equal(view->fan, NVML_ERROR_NOT_SUPPORTED);

    kill_worker(first);
    look(monitor);
    assert_int_equal(view->memory.used, GRANULE);
    assert_int_equal(view->count, 1);
    assert_int_equal(view->processes[0].pid, second);
    assert_int_equal(view->processes[0].usedGpuMemory, GRANULE);
    assert_int_equal(view->rates.gpu, 0);
    kill_worker(second);
}

static void another_parents_processes_do_not_count(void **state)
{
    (void)state;
    pid_t worker = start_worker(false);
    look(monitor_of_another_parent);
    assert_int_equal(view->memory.used, 0);
    assert_int_equal(view->count, 0);
    kill_worker(worker);
}

static void a_peers_endless_kernel_fills_the_device(void **state)
{
    (void)state;
    pid_t worker = start_worker(true);
    look(monitor);
    for (int tries = 0; view->rates.gpu < 100 && tries < 200; tries++) {
        usleep(100 * 1000);
        look(monitor);
    }
    assert_int_equal(view->rates.gpu, 100);
    kill_worker(worker);
    look(monitor);
    assert_int_equal(view->rates.gpu, 0);
}

int main(void)
{
    view = mmap(NULL, sizeof *view, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(peers_memory_counts_until_they_are_killed),
        cmocka_unit_test(another_parents_processes_do_not_count),
        cmocka_unit_test(a_peers_endless_kernel_fills_the_device),
    };
    return view == MAP_FAILED || cmocka_run_group_tests(tests, NULL, NULL);
}
