#include "host/worker/cuda/tasks/task_request.h"

#include <pthread.h>

#include "base/list.h"
#include "channel/frame.h"
#include "generated/messages.h"
#include "host/worker/core/outbox.h"
#include "host/worker/core/session.h"

struct task_request {
    struct list link; /* in no list once it is answered */
    uint32_t number;
    uint64_t size;
    void *answer;
};

/* Never held while waiting, or a host function would keep out the answer to a copy. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list unanswered = {&unanswered, &unanswered};
static uint32_t last_number;
static struct inbox inbox;

static void take_answer(struct reader *reader)
{
    uint16_t number;
    uint32_t tag;
    struct resume_request resume;
    read_header(reader, &number, &tag);
    if (number != MESSAGE_RESUME || !decode_resume_request(reader, &resume))
        session_refuse("the guest sent a malformed answer to a task");
    FOR_EACH (struct task_request, request, &unanswered) {
        if (request->number != resume.question)
            continue;
        if (resume.data.size != request->size)
            session_refuse("the guest answered a task with the wrong number of bytes");
        /* Another graph that uploads the same memory may be reading these very bytes. */
        if (resume.data.size && memcmp(request->answer, resume.data.data, resume.data.size) != 0)
            memcpy(request->answer, resume.data.data, resume.data.size);
        list_remove(&request->link);
        return;
    }
    session_refuse("the guest answered a task that it was not asked to run");
}

/* True if any bytes came. */
static bool read_until_answered(const struct task_request *request)
{
    struct ring *ring = &session.channel.urgent;
    uint32_t start = ring->position;
    for (struct reader reader = {0};
         !list_empty(&request->link) &&
         inbox_next(&inbox, ring, &reader.next, &reader.left) != INBOX_EMPTY;
         reader = (struct reader){0})
        take_answer(&reader);
    return ring->position != start;
}

static void await_answer(const struct task_request *request)
{
    struct backoff backoff = {0};
    for (;;) {
        pthread_mutex_lock(&lock);
        bool progress = read_until_answered(request);
        bool answered = list_empty(&request->link);
        pthread_mutex_unlock(&lock);
        if (answered)
            return;
        if (outbox_flush() || progress)
            backoff_restart(&backoff);
        else if (!channel_pause(&session.channel, &backoff))
            session_end(NULL);
    }
}

void ask_guest(uint32_t task, uint64_t offset, uint64_t size, void *answer)
{
    struct task_request request = {.size = size, .answer = answer};
    pthread_mutex_lock(&lock);
    request.number = ++last_number;
    list_append(&unanswered, &request.link);
    pthread_mutex_unlock(&lock);

    struct writer writer;
    write_header(&writer, MESSAGE_RUN_TASK, 0);
    encode_run_task_request(&writer,
                            &(struct run_task_request){request.number, task, offset, size});
    outbox_send(&writer);
    await_answer(&request);
}
