#include "interrupts.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "board.h"

enum {
    MOST_INTERRUPTS = 256
};

static struct interrupt {
    atomic_int drivers; /* its descriptor, or 0 */
    int own;            /* of the same eventfd */
    bool follows_work;
} interrupts[MOST_INTERRUPTS];
static atomic_uint count;

static struct interrupt *find(int fd)
{
    for (unsigned i = 0; i < count; i++)
        if (interrupts[i].drivers == fd)
            return &interrupts[i];
    return NULL;
}

bool is_interrupt(int fd)
{
    return fd > 0 && find(fd);
}

/* A child may close the descriptors, and use their numbers for something else. */
static void forget_all(void)
{
    count = 0;
}

void interrupt_open(int fd)
{
    if (!count)
        pthread_atfork(NULL, NULL, forget_all);
    struct interrupt *interrupt = find(0);
    if (!interrupt && count < MOST_INTERRUPTS)
        interrupt = &interrupts[count++];
    int own = interrupt ? eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (own < 0 || dup3(own, fd, O_CLOEXEC) < 0)
        give_up("cannot make a descriptor for an interrupt");
    *interrupt = (struct interrupt){fd, own, false};
}

void interrupt_close(int fd)
{
    struct interrupt *interrupt = find(fd);
    if (interrupt) {
        close(interrupt->own);
        *interrupt = (struct interrupt){0};
    }
}

void interrupt_follow_work(int fd)
{
    if (is_interrupt(fd))
        find(fd)->follows_work = true;
}

void interrupts_raise(void)
{
    for (unsigned i = 0; i < count; i++)
        if (interrupts[i].follows_work)
            eventfd_write(interrupts[i].own, 1);
}

void interrupts_raise_all(void)
{
    for (unsigned i = 0; i < count; i++)
        if (interrupts[i].drivers)
            eventfd_write(interrupts[i].own, 1);
}

void interrupt_acknowledge(int fd)
{
    eventfd_t raised;
    if (is_interrupt(fd))
        eventfd_read(fd, &raised);
}
