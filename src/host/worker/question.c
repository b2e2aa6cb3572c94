#include "host/worker/question.h"

#include <pthread.h>

#include "base/list.h"
#include "channel/frame.h"
#include "generated/messages.h"
#include "host/worker/outbox.h"
#include "host/worker/session.h"

struct question {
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
    FOR_EACH (struct question, question, &unanswered) {
        if (question->number != resume.question)
            continue;
        if (resume.data.size != question->size)
            session_refuse("the guest answered a task with the wrong number of bytes");
        /* Another graph that uploads the same memory may be reading these very bytes. */
        if (resume.data.size && memcmp(question->answer, resume.data.data, resume.data.size) != 0)
            memcpy(question->answer, resume.data.data, resume.data.size);
        list_remove(&question->link);
        return;
    }
    session_refuse("the guest answered a task that it was not asked to run");
}

/* True if any bytes came. */
static bool read_until_answered(const struct question *question)
{
    struct ring *ring = &session.channel.urgent;
    uint32_t start = ring->position;
    for (struct reader reader = {0};
         !list_empty(&question->link) &&
         inbox_next(&inbox, ring, &reader.next, &reader.left) != INBOX_EMPTY;
         reader = (struct reader){0})
        take_answer(&reader);
    return ring->position != start;
}

static void await_answer(const struct question *question)
{
    struct backoff backoff = {0};
    for (;;) {
        pthread_mutex_lock(&lock);
        bool progress = read_until_answered(question);
        bool answered = list_empty(&question->link);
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
    struct question question = {.size = size, .answer = answer};
    pthread_mutex_lock(&lock);
    question.number = ++last_number;
    list_append(&unanswered, &question.link);
    pthread_mutex_unlock(&lock);

    struct writer writer;
    write_header(&writer, MESSAGE_RUN_TASK, 0);
    encode_run_task_request(&writer,
                            &(struct run_task_request){question.number, task, offset, size});
    outbox_send(&writer);
    await_answer(&question);
}
