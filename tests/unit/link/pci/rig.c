#include "rig.h"

#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "testing.h"

struct rig rig;

static _Noreturn void be_worker(int socket, int slice, int ready)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int fd = STDERR_FILENO + 1; fd < 256; fd++)
        if (fd != socket && fd != slice && fd != ready)
            close(fd);
    close(ready);
    poll(&(struct pollfd){rig.stubborn ? -1 : socket, POLLRDHUP, 0}, 1, -1);
    _exit(0);
}

static pid_t start_worker(void *tenant, int socket, const struct region *region, unsigned flags,
                          struct error *error)
{
    assert_ptr_equal(tenant, &rig);
    assert_true(rig.starts < COUNT_OF(rig.workers));
    rig.last_slice = *region;
    rig.last_flags = flags;
    if (rig.refusal) {
        rig.starts++;
        snprintf(error->text, sizeof error->text, "%s", rig.refusal);
        return -1;
    }
    /* Until the child has closed the test's descriptors, it shares their locks. */
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    pid_t pid = fork();
    if (pid == 0)
        be_worker(socket, region->fd, ready[1]);
    assert_true(pid > 0);
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 0);
    close(ready[0]);
    return rig.workers[rig.starts++] = pid;
}

struct pci_host *rig_open(const char *path, struct error *error)
{
    return pci_host_open(path, "vm", start_worker, &rig, error);
}

int rig_prepare(void **state)
{
    (void)state;
    rig = (struct rig){.folder = "/dev/shm/vgpu-test-XXXXXX", .fd = -1};
    assert_non_null(mkdtemp(rig.folder));
    snprintf(rig.path, sizeof rig.path, "%s/region", rig.folder);
    return 0;
}

void rig_restart_host(void)
{
    if (rig.host)
        pci_host_close(rig.host);
    struct error error = {""};
    rig.host = rig_open(rig.path, &error);
    assert_string_equal(error.text, "");
    pci_host_tick(rig.host);
}

int rig_start(void **state)
{
    rig_prepare(state);
    rig_restart_host();
    rig.fd = open(rig.path, O_RDWR);
    return rig.fd < 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

int rig_stop(void **state)
{
    (void)state;
    if (rig.host)
        pci_host_close(rig.host);
    for (unsigned i = 0; i < rig.starts; i++) {
        if (rig.workers[i]) {
            kill(rig.workers[i], SIGKILL);
            waitpid(rig.workers[i], NULL, 0);
        }
    }
    close(rig.fd);
    return nftw(rig.folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

int rig_reap(unsigned worker)
{
    int status = 0;
    for (int round = 0; waitpid(rig.workers[worker], &status, WNOHANG) == 0; round++) {
        assert_true(round < 3000);
        pci_host_tick(rig.host);
        usleep(1000);
    }
    pci_host_worker_ended(rig.host, rig.workers[worker]);
    rig.workers[worker] = 0;
    pci_host_tick(rig.host);
    return status;
}

void create_file(const char *path, uint64_t size, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    assert_int_equal(ftruncate(fd, (off_t)max_u64(size, strlen(text))), 0);
    close(fd);
}

uint64_t word_at(int fd, uint64_t offset)
{
    uint64_t word = 0;
    assert_int_equal(pread(fd, &word, sizeof word, (off_t)offset), sizeof word);
    return word;
}

void set_word_at(int fd, uint64_t offset, uint64_t word)
{
    assert_int_equal(pwrite(fd, &word, sizeof word, (off_t)offset), sizeof word);
}

void assert_mentions(const char *text, const char *part)
{
    if (!strstr(text, part))
        assert_string_equal(text, part);
}
