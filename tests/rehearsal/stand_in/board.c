#include "board.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct board *board;

static void map_board(void)
{
    int fd = open(BOARD_FILE, O_RDWR | O_CLOEXEC);
    struct stat file;
    if (fd < 0)
        return;
    if (fstat(fd, &file) == 0 && file.st_size == sizeof *board) {
        /* Not through mmap, which would take this for the driver's request. */
        long address =
            syscall(SYS_mmap, NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        board = address == -1 ? NULL : (void *)address;
    }
    close(fd);
}

struct board *board_get(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_board);
    return board;
}

/* A sandboxed process may not signal another, but it can read /proc. */
static bool is_running(int pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    return pid && access(path, F_OK) == 0;
}

struct client *board_client(void)
{
    static struct client *own;
    for (size_t i = 0; !own && i < MOST_CLIENTS; i++) {
        struct client *client = &board_get()->clients[i];
        int pid = client->pid;
        if (!is_running(pid) && atomic_compare_exchange_strong(&client->pid, &pid, getpid())) {
            own = client;
            for (unsigned gpu = 0; gpu < MOST_GPUS; gpu++)
                own->memory[gpu] = 0;
        }
    }
    if (!own)
        give_up("over %d processes use the driver", MOST_CLIENTS);
    return own;
}

uint64_t client_memory(const struct client *client, unsigned gpu)
{
    return client->memory[gpu] && is_running(client->pid) ? client->memory[gpu] : 0;
}

uint64_t gpu_memory_used(unsigned gpu)
{
    uint64_t used = 0;
    for (size_t i = 0; i < MOST_CLIENTS && board_get()->clients[i].pid; i++)
        used += client_memory(&board->clients[i], gpu);
    return min_u64(used, GPU_MEMORY);
}

void gpu_uuid(unsigned gpu, uint8_t uuid[16])
{
    for (unsigned i = 0; i < 16; i++)
        uuid[i] = 16 * gpu + i + 1;
}

void give_up(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("stand-in: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    abort();
}

void trace(const char *format, ...)
{
    if (!board->traces)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}
