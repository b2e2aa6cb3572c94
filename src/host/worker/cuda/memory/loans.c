#include "host/worker/cuda/memory/loans.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "channel/loan.h"
#include "channel/range_lock.h"
#include "generated/handlers.h"
#include "host/worker/core/job.h"
#include "host/worker/core/session.h"
#include "host/worker/cuda/streams/backlog.h"

/* By place. One without a size is empty. */
static struct region units[MOST_LOANS];
static uint64_t holds[MOST_LOANS];
static bool is_returning[MOST_LOANS];

struct loan_job {
    struct job job;
    unsigned place;
    uint64_t start, size;
};

/* The number of the unit that the table has in this place now, or 0. */
static unsigned look_up(unsigned place)
{
    const struct region *own = &session.channel.region;
    struct loan table[MOST_LOANS];
    if (pread(own->fd, table, sizeof table, LOAN_TABLE_OFFSET) != sizeof table)
        return 0;
    for (unsigned number = 1; number < MOST_LOANS; number++)
        if (table[number].borrower == loan_borrower(own->offset) && table[number].place == place)
            return number;
    return 0;
}

/* A guest's root writes the table, and may name anything. The lock refuses others' slices. */
static bool may_be_lent(const struct region *unit)
{
    const struct region *own = &session.channel.region;
    /* It does not refuse this worker's own, whose release would leave the other place unlocked. */
    for (unsigned place = 0; place < MOST_LOANS; place++)
        if (units[place].size && units[place].offset == unit->offset)
            return false;
    struct stat file;
    return unit->offset >= own->offset + own->size && fstat(unit->fd, &file) == 0 &&
           range_within(unit->offset, unit->size, 0, (uint64_t)file.st_size);
}

static bool take(unsigned place)
{
    const struct channel *channel = &session.channel;
    unsigned number = look_up(place);
    uint64_t size = loan_size(channel->region.size);
    struct region unit = {channel->region.fd, number * size, size};
    if (!may_be_lent(&unit) || !range_lock(unit.fd, WORKER_LOCKS + unit.offset, size))
        return false;
    /* Until it was locked, it could have gone to another program. */
    if (look_up(place) != number || !loan_map(&unit, loan_address(channel, session.arena, place))) {
        range_unlock(unit.fd, WORKER_LOCKS + unit.offset, size);
        return false;
    }
    units[place] = unit;
    return true;
}

bool loans_hold(uint64_t address, uint64_t size)
{
    struct places places = loan_places(&session.channel, session.arena, address, size);
    for (unsigned place = places.first; place < places.end; place++)
        if (is_returning[place] || (!units[place].size && !take(place)))
            return false;
    for (unsigned place = places.first; place < places.end; place++)
        holds[place]++;
    return true;
}

void loans_let_go(uint64_t address, uint64_t size)
{
    struct places places = loan_places(&session.channel, session.arena, address, size);
    for (unsigned place = places.first; place < places.end; place++)
        holds[place]--;
}

static CUresult run_return(struct job *base)
{
    const struct loan_job *job = (struct loan_job *)base;
    if (madvise((void *)job->start, job->size, MADV_REMOVE) < 0)
        memset((void *)job->start, 0, job->size);
    return CUDA_SUCCESS;
}

static CUresult finish_return(struct job *base, CUresult status)
{
    const struct loan_job *job = (struct loan_job *)base;
    struct region *unit = &units[job->place];
    is_returning[job->place] = false;
    if (status != CUDA_SUCCESS)
        return status;
    loan_unmap(job->start, unit->size);
    range_unlock(unit->fd, WORKER_LOCKS + unit->offset, unit->size);
    unit->size = 0;
    return CUDA_SUCCESS;
}

CUresult handle_loan_return(struct call *call, const struct loan_return_request *request)
{
    static const struct job_kind kind = {.run = run_return, .finish = finish_return};
    unsigned place = request->place;
    /* Until there has been a context, the arena can still move. */
    if (!(session.channel.flags & CHANNEL_LOANS) || !session.arena || !session.has_had_context ||
        place >= MOST_LOANS || holds[place] || is_returning[place] ||
        (!units[place].size && !take(place)))
        return CUDA_ERROR_INVALID_VALUE;
    struct loan_job *job = malloc(sizeof *job);
    if (!job)
        return CUDA_ERROR_OUT_OF_MEMORY;
    job->place = place;
    job->start = loan_address(&session.channel, session.arena, place);
    job->size = units[place].size;
    is_returning[place] = true;
    return job_start(&job->job, &kind, call);
}

ORDERINGS({MESSAGE_LOAN_RETURN, .standing = backlog_standing_beside_kernels})
