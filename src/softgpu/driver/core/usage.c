#include "softgpu/driver/core/usage.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/settings.h"
#include "base/util.h"

/* Peers are one program but may load different builds: raise the number if the record changes. */
#define RECORD_NAME "vgpu-usage-1"

enum {
    PERIOD_NS = 100 * MILLISECOND,
    PERIODS = 10
};

/* Time is cut into numbered periods, of which the latest are kept. */
struct meter {
    uint64_t spells, since;
    struct period {
        uint64_t number, busy_ns;
    } periods[PERIODS];
};

struct record {
    uint64_t has_context;
    _Atomic uint64_t memory;
    struct meter meters[ACTIVITY_COUNT];
};

static struct record unpublished[MOST_SOFTWARE_DEVICES], *records = unpublished;
static pthread_mutex_t meter_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

void usage_publish(void)
{
    int fd = memfd_create(RECORD_NAME, MFD_CLOEXEC);
    if (fd < 0)
        return;
    void *shared = ftruncate(fd, sizeof unpublished) == 0
                       ? mmap(NULL, sizeof unpublished, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                       : MAP_FAILED;
    if (shared == MAP_FAILED)
        close(fd);
    else
        records = shared;
}

void usage_note_context(int ordinal, bool exists)
{
    records[ordinal].has_context = exists;
}

void usage_note_memory(int ordinal, int64_t change)
{
    records[ordinal].memory += (uint64_t)change;
}

static uint64_t window_start(uint64_t now)
{
    return (max_u64(now / PERIOD_NS + 1, PERIODS) - PERIODS) * PERIOD_NS;
}

/* Books the spell that is running. */
static void settle(struct meter *meter, uint64_t now)
{
    for (uint64_t at = max_u64(meter->since, window_start(now)); at < now;) {
        uint64_t number = at / PERIOD_NS, end = min_u64((number + 1) * PERIOD_NS, now);
        struct period *period = &meter->periods[number % PERIODS];
        if (period->number != number)
            *period = (struct period){number, 0};
        period->busy_ns += end - at;
        at = end;
    }
}

void usage_begin(int ordinal, enum activity activity)
{
    struct meter *meter = &records[ordinal].meters[activity];
    pthread_mutex_lock(&meter_lock);
    if (!meter->spells)
        meter->since = clock_now();
    meter->spells++;
    pthread_mutex_unlock(&meter_lock);
}

void usage_end(int ordinal, enum activity activity)
{
    struct meter *meter = &records[ordinal].meters[activity];
    pthread_mutex_lock(&meter_lock);
    if (--meter->spells == 0)
        settle(meter, clock_now());
    pthread_mutex_unlock(&meter_lock);
}

static double busy_fraction(struct meter meter)
{
    uint64_t now = clock_now(), start = window_start(now), busy_ns = 0;
    if (meter.spells)
        settle(&meter, now);
    for (int i = 0; i < PERIODS; i++)
        if (meter.periods[i].number >= start / PERIOD_NS)
            busy_ns += meter.periods[i].busy_ns;
    return (double)busy_ns / (double)(now - start);
}

static struct usage summarise(pid_t pid, const struct record *record)
{
    struct usage usage = {pid, record->has_context, record->memory, {0}};
    for (int i = 0; i < ACTIVITY_COUNT; i++)
        usage.busy[i] = busy_fraction(record->meters[i]);
    return usage;
}

static bool read_file(int folder, const char *name, off_t offset, void *into, size_t size)
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    ssize_t length = pread(fd, into, size, offset);
    close(fd);
    return length == (ssize_t)size;
}

static bool is_peer(int process)
{
    struct stat own, other;
    if (fstatat(process, "exe", &other, 0) != 0 || stat("/proc/self/exe", &own) != 0 ||
        own.st_dev != other.st_dev || own.st_ino != other.st_ino)
        return false;
    /* "PID (NAME) STATE PARENT ...", where the name may hold brackets. */
    char status[64] = "";
    const char *rest =
        read_file(process, "stat", 0, status, sizeof status - 1) ? strrchr(status, ')') : NULL;
    return rest && strlen(rest) > 4 && strtol(rest + 4, NULL, 10) == getppid();
}

static bool is_record(int folder, const char *name)
{
    static const char expected[] = "/memfd:" RECORD_NAME " (deleted)";
    char target[sizeof expected];
    return readlinkat(folder, name, target, sizeof target) == sizeof expected - 1 &&
           memcmp(target, expected, sizeof expected - 1) == 0;
}

/* The peer may be writing it, which at worst misplaces one spell. */
static bool read_record(int process, int ordinal, struct record *record)
{
    int folder = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *files = folder < 0 ? NULL : fdopendir(folder);
    if (!files) {
        if (folder >= 0)
            close(folder);
        return false;
    }
    const struct dirent *file = readdir(files);
    while (file && !is_record(folder, file->d_name))
        file = readdir(files);
    bool found = file && read_file(folder, file->d_name, ordinal * (off_t)sizeof *record, record,
                                   sizeof *record);
    closedir(files);
    return found;
}

static bool read_peer(int processes, const char *name, int ordinal, struct record *record)
{
    int process = openat(processes, name, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (process < 0)
        return false;
    bool found = is_peer(process) && read_record(process, ordinal, record);
    close(process);
    return found;
}

void usage_survey(int ordinal, void (*visit)(const struct usage *, void *state), void *state)
{
    pid_t own = getpid();
    pthread_mutex_lock(&meter_lock);
    struct usage usage = summarise(own, &records[ordinal]);
    pthread_mutex_unlock(&meter_lock);
    visit(&usage, state);

    /* Peers that are as closed as this process show nothing, and a crowd of them takes long to try.
     */
    DIR *processes = prctl(PR_GET_DUMPABLE) ? opendir("/proc") : NULL;
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct record record;
        if (pid > 0 && pid != own && read_peer(dirfd(processes), entry->d_name, ordinal, &record)) {
            usage = summarise(pid, &record);
            visit(&usage, state);
        }
    }
    closedir(processes);
}
