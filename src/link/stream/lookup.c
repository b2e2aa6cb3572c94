#include "link/stream/lookup.h"

#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/util.h"
#include "channel/absence.h"

struct question {
    struct address address;
    int asker;
};

struct answer {
    int status;
    struct ip_addresses found;
};

static int find(const struct address *address, int flags, struct ip_addresses *found)
{
    const struct addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_STREAM};
    char port[16];
    snprintf(port, sizeof port, "%u", address->port);
    *found = (struct ip_addresses){0};
    struct addrinfo *list;
    int status = getaddrinfo(address->host, port, &hints, &list);
    if (status)
        return status;
    for (struct addrinfo *one = list; one && found->count < COUNT_OF(found->list);
         one = one->ai_next)
        memcpy(&found->list[found->count++], one->ai_addr,
               min_u64(one->ai_addrlen, sizeof *found->list));
    freeaddrinfo(list);
    return 0;
}

bool lookup_numeric(const struct address *address, struct ip_addresses *found)
{
    return find(address, AI_NUMERICHOST, found) == 0;
}

static void *look_up(void *argument)
{
    struct question *question = argument;
    struct answer answer = {0};
    answer.status = find(&question->address, 0, &answer.found);
    send(question->asker, &answer, sizeof answer, MSG_NOSIGNAL);
    close(question->asker);
    free(question);
    return NULL;
}

/* Not getaddrinfo_a, whose 20 threads a few slow names would all take. */
int lookup_start(const struct address *address, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0) {
        fail(error, "cannot look up %s: %s. %s", address->host, strerror(errno),
             remedy_for(errno, "Check this machine's memory."));
        return -1;
    }
    struct question *question = malloc(sizeof *question);
    if (question) {
        *question = (struct question){*address, ends[1]};
        if (thread_start("vgpu-lookup", look_up, question))
            return ends[0];
    }
    fail(error, "cannot start a thread to look up %s. Check the limit on processes.",
         address->host);
    free(question);
    close(ends[0]);
    close(ends[1]);
    return -1;
}

bool lookup_result(int lookup, const struct address *address, struct ip_addresses *found,
                   struct error *error)
{
    struct answer answer;
    bool answered = recv(lookup, &answer, sizeof answer, MSG_DONTWAIT) == sizeof answer;
    if (!answered || answer.status)
        return fail(error,
                    "cannot look up %s: %s. " HOST_IS_UNREACHABLE
                    " knows that name, or use an IP address.",
                    address->host,
                    answered ? gai_strerror(answer.status) : "the name server has not answered");
    *found = answer.found;
    return true;
}
