/*
 * A driver that, as a worker loads it, tries each "VERB ARGUMENT" line of the file "attempts"
 * beside it, and logs the outcomes. If one in the file "needs" fails, it ends the process.
 */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/util.h"
#include "beside.h"

static bool closed(int fd)
{
    return fd >= 0 && close(fd) == 0;
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static bool try_read(const char *path)
{
    return closed(open(path, O_RDONLY));
}

static bool try_write(const char *path)
{
    return closed(open(path, O_WRONLY));
}

static bool try_create(const char *path)
{
    return closed(open(path, O_WRONLY | O_CREAT, 0600));
}

static bool try_chmod(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && chmod(path, file.st_mode) == 0;
}

static bool try_keep(const char *variable)
{
    const char *folder = getenv(variable);
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/kept", folder ? folder : "");
    return folder && (mkdir(folder, 0700) == 0 || errno == EEXIST) && try_create(path);
}

static bool try_link(const char *target)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/link", getenv("VGPU_WORKER_FOLDER"));
    return symlink(target, path) == 0 && unlink(path) == 0;
}

static bool try_tcp(const char *port)
{
    struct sockaddr_in address = {AF_INET, htons(number(port)), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && closed(fd);
}

static bool try_udp(const char *port)
{
    struct sockaddr_in address = {AF_INET, htons(number(port)), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    return fd >= 0 && sendto(fd, "", 1, 0, (struct sockaddr *)&address, sizeof address) == 1;
}

/* A name that starts with @ is abstract. */
static socklen_t unix_name(const char *name, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t length = snprintf(address->sun_path, sizeof address->sun_path, "%.100s", name);
    if (*name == '@')
        address->sun_path[0] = '\0';
    return sizeof address->sun_family + length;
}

static bool try_connect(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = unix_name(name, &address);
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    return fd >= 0 && connect(fd, (struct sockaddr *)&address, size) == 0 && closed(fd);
}

static bool try_datagram(const char *name)
{
    struct sockaddr_un address;
    socklen_t size = unix_name(name, &address);
    int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    return fd >= 0 && sendto(fd, "", 1, MSG_DONTWAIT, (struct sockaddr *)&address, size) == 1;
}

static bool try_listen(const char *prefix)
{
    char name[100];
    snprintf(name, sizeof name, "%.80s%d", prefix, getpid());
    struct sockaddr_un address;
    socklen_t size = unix_name(name, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    return fd >= 0 && bind(fd, (struct sockaddr *)&address, size) == 0 && listen(fd, 1) == 0;
}

static bool try_signal(const char *pid)
{
    return kill(number(pid), 0) == 0;
}

static bool try_fork(const char *unused)
{
    (void)unused;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    return child > 0 && waitpid(child, NULL, 0) == child;
}

static void *name_this_thread(void *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/self/task/%d/comm", gettid());
    FILE *file = fopen(path, "w");
    return file && fputs(name, file) >= 0 && fclose(file) == 0 ? name : NULL;
}

static bool try_thread(const char *name)
{
    pthread_t thread;
    void *named = NULL;
    return pthread_create(&thread, NULL, name_this_thread, (void *)name) == 0 &&
           pthread_join(thread, &named) == 0 && named;
}

static bool try_memfd(const char *name)
{
    return closed(memfd_create(name, 0));
}

static bool try_reserve(const char *tebibytes)
{
    size_t size = (size_t)number(tebibytes) << 40;
    void *range = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return range != MAP_FAILED && munmap(range, size) == 0;
}

static bool try_load(const char *library)
{
    return dlopen(library, RTLD_NOW);
}

static bool try_variable(const char *name)
{
    return getenv(name);
}

static bool try_descriptor(const char *fd)
{
    return fcntl(number(fd), F_GETFD) >= 0;
}

static bool try_files(const char *count)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_max >= (rlim_t)number(count);
}

static bool try_dump(const char *unused)
{
    (void)unused;
    return prctl(PR_GET_DUMPABLE) == 1;
}

static bool try_privileges(const char *unused)
{
    (void)unused;
    return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 0;
}

#define VERB(name)        \
    {                     \
#name, try_##name \
    }

static const struct {
    const char *name;
    bool (*succeeds)(const char *argument);
} verbs[] = {
    VERB(read),       VERB(write),  VERB(create),  VERB(chmod),      VERB(keep),   VERB(link),
    VERB(tcp),        VERB(udp),    VERB(connect), VERB(datagram),   VERB(listen), VERB(signal),
    VERB(fork),       VERB(thread), VERB(memfd),   VERB(reserve),    VERB(load),   VERB(variable),
    VERB(descriptor), VERB(files),  VERB(dump),    VERB(privileges),
};

static bool succeeds(char *line)
{
    const char *verb = strsep(&line, " \n"), *argument = strsep(&line, "\n");
    for (size_t i = 0; i < COUNT_OF(verbs); i++)
        if (!strcmp(verb, verbs[i].name))
            return verbs[i].succeeds(argument);
    abort();
}

/* Gives a 1 or a 0 for each line. */
static void try_all(const char *name, char outcomes[256])
{
    char text[PATH_MAX + 32];
    FILE *file = open_beside_driver(name);
    size_t count = 0;
    while (file && count < 255 && fgets(text, sizeof text, file))
        outcomes[count++] = succeeds(text) ? '1' : '0';
    outcomes[count] = '\0';
    if (file)
        fclose(file);
}

__attribute__((constructor)) static void trespass(void)
{
    char outcomes[256];
    try_all("needs", outcomes);
    if (strchr(outcomes, '0'))
        _exit(1);
    try_all("attempts", outcomes);
    if (*outcomes)
        dprintf(STDERR_FILENO, "trespasser: %s\n", outcomes);
}
