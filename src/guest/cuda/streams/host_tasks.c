#include "guest/cuda/streams/host_tasks.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/range_map.h"
#include "base/thread.h"
#include "channel/frame.h"
#include "generated/remote.h"
#include "guest/cancellation.h"
#include "guest/core/capture.h"
#include "guest/core/order.h"
#include "guest/core/report.h"
#include "guest/cuda/entry.h"

/* A thread that does tasks. The worker asks each for one thing at a time. */
struct runner {
    pthread_cond_t wake;
    struct run_task_request asked;
    bool is_asked, started;
    bool owes_answer; /* its thread is inside a host function */
    struct resume_request owed;
};

struct record {
    struct range id;
    struct task task;
    const struct context *context;
    struct runner *runner;
    /* Set if it was captured. A graph may run it again, so it lasts until the worker releases it.
     */
    struct range hash;
    uint64_t captures;
    bool has_lost_memory;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Shared while a task touches its memory, which is then not unmapped. It is taken first. */
static pthread_rwlock_t memory_lock = PTHREAD_RWLOCK_INITIALIZER;
static struct range_map records, captured;

static struct runner copier, callers[MOST_DEVICES];
static atomic_bool needs_attention; /* the copier's */

static pthread_key_t runner_key;

static void free_record(struct record *record)
{
    range_map_remove(&records, &record->id);
    if (record->hash.size)
        range_map_remove(&captured, &record->hash);
    free(record);
    needs_attention = true;
}

static bool is_upload(const struct task *task)
{
    return task->source.width && !task->target.width;
}

static bool is_download(const struct task *task)
{
    return task->target.width && !task->source.width && !task->fill_size;
}

/* Copies a task out, and retires it if this step is its last. False if the step is not its own. */
static bool take_step(uint32_t id, bool download, uint64_t offset, uint64_t size, struct task *task)
{
    pthread_mutex_lock(&lock);
    struct record *record = (struct record *)range_map_at(&records, id);
    bool valid = record && !record->has_lost_memory && is_download(&record->task) == download;
    if (valid) {
        *task = record->task;
        uint64_t total = download          ? rows_size(&task->target)
                         : is_upload(task) ? rows_size(&task->source)
                                           : 0;
        valid = size <= LARGEST_PIECE && range_within(offset, size, 0, total);
        if (valid && offset + size == total && !record->hash.size)
            free_record(record);
    }
    pthread_mutex_unlock(&lock);
    return valid;
}

/* Between packed bytes and the part of the rows at an offset. */
static void move_bytes(const struct rows *rows, uint64_t offset, struct bytes packed, bool gather)
{
    for (uint64_t done = 0; done < packed.size;) {
        struct rows piece = rows_piece(rows, offset + done, packed.size - done);
        if (gather)
            rows_gather(&piece, (uint8_t *)packed.data + done);
        else
            rows_scatter(&piece, (const uint8_t *)packed.data + done);
        done += rows_size(&piece);
    }
}

static void fill_rows(const struct rows *rows, uint32_t value, uint32_t size)
{
    for (uint64_t row = 0; row < rows->height; row++)
        for (uint64_t at = 0; at < rows->width; at += size)
            memcpy((void *)(rows->address + row * rows->pitch + at), &value, size);
}

static bool pass_to_runner(const struct run_task_request *request)
{
    pthread_mutex_lock(&lock);
    const struct record *record = (struct record *)range_map_at(&records, request->task);
    struct runner *runner = record ? record->runner : NULL;
    bool valid = runner && !runner->is_asked && (runner == &copier || !request->size);
    if (valid) {
        runner->asked = *request;
        runner->is_asked = true;
        needs_attention = true;
    }
    pthread_mutex_unlock(&lock);
    if (valid)
        pthread_cond_signal(&runner->wake);
    return valid;
}

static void send_answer(const struct resume_request *resume)
{
    static pthread_mutex_t sending = PTHREAD_MUTEX_INITIALIZER;
    struct writer writer;
    write_header(&writer, MESSAGE_RESUME, 0);
    encode_resume_request(&writer, resume);
    pthread_mutex_lock(&sending);
    frame_send(&session.channel, &session.channel.urgent, writer.head, writer.size,
               writer.tail.data, writer.tail.size);
    pthread_mutex_unlock(&sending);
}

/* It may have been captured again since the worker let go of it. */
static bool take_release(struct reader *reader)
{
    struct task_released_request notice;
    if (!decode_task_released_request(reader, &notice))
        return false;
    pthread_mutex_lock(&lock);
    struct record *record = (struct record *)range_map_at(&records, notice.task);
    if (record && record->hash.size) {
        record->captures -= min_u64(notice.captures, record->captures);
        if (!record->captures)
            free_record(record);
    }
    pthread_mutex_unlock(&lock);
    return true;
}

static bool take_download(struct reader *reader)
{
    struct downloaded_request notice;
    struct task task;
    calls_follow_this_thread();
    pthread_rwlock_rdlock(&memory_lock);
    bool taken = decode_downloaded_request(reader, &notice) &&
                 take_step(notice.task, true, notice.offset, notice.data.size, &task);
    if (taken)
        move_bytes(&task.target, notice.offset, notice.data, false);
    pthread_rwlock_unlock(&memory_lock);
    return taken;
}

static bool take_question(struct reader *reader)
{
    struct run_task_request request;
    if (!decode_run_task_request(reader, &request))
        return false;
    if (!request.task)
        send_answer(&(struct resume_request){.question = request.question});
    return !request.task || pass_to_runner(&request);
}

/* The function may end its thread, or have it cancelled. */
static void call_function(struct runner *runner, const struct task *task,
                          const struct resume_request *resume)
{
    runner->owed = *resume;
    runner->owes_answer = true;
    task->function(task->argument);
    cancellation_defer();
    runner->owes_answer = false;
}

static void answer(struct runner *runner, const struct run_task_request *request, void *scratch)
{
    struct task task;
    struct resume_request resume = {request->question, {scratch, request->size}};
    calls_follow_this_thread();
    pthread_rwlock_rdlock(&memory_lock);
    bool taken = take_step(request->task, false, request->offset, request->size, &task);
    if (taken && is_upload(&task))
        move_bytes(&task.source, request->offset, resume.data, true);
    else if (taken && task.fill_size)
        fill_rows(&task.target, task.fill_value, task.fill_size);
    else if (taken && !task.function)
        rows_copy(&task.target, &task.source);
    pthread_rwlock_unlock(&memory_lock);
    if (!taken) {
        calls_disconnect("its worker asked for work that was never queued, or for freed memory");
        return;
    }
    if (task.function)
        call_function(runner, &task, &resume);
    calls_follow_this_thread();
    send_answer(&resume);
}

static void run_what_must_run(const struct runner *runner)
{
    pthread_mutex_lock(&lock);
    uint64_t id = 0;
    for (struct record *record; (record = (struct record *)range_map_next(&records, id));) {
        id = record->id.start + 1;
        if (record->runner != runner)
            continue;
        struct task task = record->task;
        free_record(record);
        pthread_mutex_unlock(&lock);
        if (task.runs_after_fault)
            task.function(task.argument);
        pthread_mutex_lock(&lock);
    }
    pthread_mutex_unlock(&lock);
}

static void *run_host_functions(void *argument)
{
    struct runner *runner = argument;
    entry_forbid_this_thread();
    pthread_setspecific(runner_key, runner);
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!runner->is_asked && calls_fault() == CUDA_SUCCESS)
            pthread_cond_wait(&runner->wake, &lock);
        pthread_mutex_unlock(&lock);
        /* Or a cancellation that was meant for an earlier function would cut this one short. */
        pthread_testcancel();

        pthread_mutex_lock(&lock);
        struct run_task_request request = runner->asked;
        runner->is_asked = false;
        pthread_mutex_unlock(&lock);

        if (calls_fault() != CUDA_SUCCESS)
            break;
        answer(runner, &request, NULL);
    }
    run_what_must_run(runner);
    pthread_setspecific(runner_key, NULL);
    return NULL;
}

/* Runs on a thread that a host function has ended. The function counts as done. */
static void replace_thread(void *argument)
{
    struct runner *runner = argument;
    if (runner->owes_answer) {
        runner->owes_answer = false;
        calls_follow_this_thread();
        send_answer(&runner->owed);
    }
    if (!thread_start("vgpu-callbacks", run_host_functions, runner))
        calls_disconnect("a host function ended its thread, and another cannot be started");
}

/* It reads the ring for every runner, and only while there are tasks, as others wait behind it. */
static void *run_copies(void *scratch)
{
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!records.root)
            pthread_cond_wait(&copier.wake, &lock);
        struct run_task_request request = copier.asked;
        bool was_asked = copier.is_asked;
        copier.is_asked = false;
        needs_attention = false;
        pthread_mutex_unlock(&lock);

        if (calls_fault() != CUDA_SUCCESS)
            break;
        if (was_asked)
            answer(&copier, &request, scratch);
        else
            calls_await(&needs_attention);
    }
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < COUNT_OF(callers); i++)
        if (callers[i].started)
            pthread_cond_signal(&callers[i].wake);
    pthread_mutex_unlock(&lock);
    run_what_must_run(&copier);
    free(scratch);
    return NULL;
}

static void forget_context(const struct context *context)
{
    pthread_mutex_lock(&lock);
    uint64_t id = 0;
    for (struct record *record; (record = (struct record *)range_map_next(&records, id));) {
        id = record->id.start + 1;
        if (record->context == context)
            free_record(record);
    }
    pthread_mutex_unlock(&lock);
}

static void start_listening(void)
{
    static struct context_watcher watcher = {.at[AFTER_CLOSE] = forget_context};
    contexts_watch(&watcher);
    calls_handle_notice(MESSAGE_RUN_TASK, take_question);
    calls_handle_notice(MESSAGE_DOWNLOADED, take_download);
    calls_handle_notice(MESSAGE_TASK_RELEASED, take_release);
    calls_set_at_fault(&needs_attention);
}

static bool start_thread(struct runner *runner)
{
    pthread_cond_init(&runner->wake, NULL);
    if (runner != &copier) {
        static bool has_key;
        has_key = has_key || pthread_key_create(&runner_key, replace_thread) == 0;
        return has_key && thread_start("vgpu-callbacks", run_host_functions, runner);
    }
    start_listening();
    void *scratch = malloc(LARGEST_PIECE);
    if (scratch && thread_start("vgpu-tasks", run_copies, scratch))
        return true;
    free(scratch);
    return false;
}

static bool start_runner(struct runner *runner)
{
    pthread_mutex_lock(&lock);
    bool started = runner->started = runner->started || start_thread(runner);
    pthread_mutex_unlock(&lock);
    if (!started)
        report("cannot start a thread. Raise this program's limits on processes and memory.");
    return started;
}

/*
 * Programs capture the same copy over and over, and each would otherwise keep a mirror.
 * Sets the hash that the task has, or would take. Tasks that collide take the next ones.
 */
static struct record *find_captured(const struct task *task, const struct context *context,
                                    uint64_t *hash)
{
    *hash = hash_bytes(task, sizeof *task) >> 1;
    for (struct range *held; (held = range_map_at(&captured, *hash)); ++*hash) {
        struct record *record = CONTAINER_OF(held, struct record, hash);
        if (record->context == context && !memcmp(&record->task, task, sizeof *task))
            return record;
    }
    return NULL;
}

static struct record *add_record(const struct task *task, const struct stream *stream,
                                 struct runner *runner)
{
    const struct context *context = stream->object.context;
    uint64_t hash = 0;
    struct record *record = stream->capture ? find_captured(task, context, &hash) : NULL;
    if (record) {
        record->has_lost_memory = false;
        record->captures++;
        return record;
    }
    record = malloc(sizeof *record);
    if (!record)
        return NULL;
    *record = (struct record){.id.size = 1, .task = *task, .context = context, .runner = runner};
    range_map_place(&records, &record->id, 1, UINT32_MAX, 1);
    if (stream->capture) {
        record->hash = (struct range){.start = hash, .size = 1};
        record->captures = 1;
        range_map_insert(&captured, &record->hash);
    }
    pthread_cond_signal(&copier.wake);
    return record;
}

CUresult task_queue(const struct stream *stream, struct task task, const struct rows *device)
{
    struct runner *runner = task.function ? &callers[stream->object.context->ordinal] : &copier;
    if (!start_runner(&copier) || !start_runner(runner))
        return CUDA_ERROR_OPERATING_SYSTEM;
    pthread_mutex_lock(&lock);
    const struct record *record = add_record(&task, stream, runner);
    uint32_t id = record ? record->id.start : 0;
    pthread_mutex_unlock(&lock);
    if (!id)
        return CUDA_ERROR_OUT_OF_MEMORY;

    uint32_t on = stream->object.id;
    if (task.function)
        return remote_host_function(&(struct host_function_request){on, id});
    if (!device)
        return remote_host_write(&(struct host_write_request){on, id});
    return is_upload(&task)
               ? remote_upload_ordered(&(struct upload_ordered_request){on, id, *device})
               : remote_download_ordered(&(struct download_ordered_request){on, id, *device});
}

static bool starts_in(const struct rows *rows, uint64_t address, uint64_t size)
{
    return rows->width && range_within(rows->address, 1, address, size);
}

void tasks_forget_memory(uint64_t address, uint64_t size)
{
    pthread_rwlock_wrlock(&memory_lock);
    pthread_mutex_lock(&lock);
    uint64_t id = 0;
    for (struct record *record; (record = (struct record *)range_map_next(&records, id));) {
        id = record->id.start + 1;
        record->has_lost_memory |= starts_in(&record->task.source, address, size) ||
                                   starts_in(&record->task.target, address, size);
    }
    pthread_mutex_unlock(&lock);
    pthread_rwlock_unlock(&memory_lock);
}

CUresult api_cuLaunchHostFunc(CUstream handle, CUhostFn function, void *argument)
{
    struct stream *stream;
    if (!function)
        return stream_find_capturable(handle, &stream);
    CUresult status = order_submit(handle, WORK_OBSERVABLE, &stream);
    return status == CUDA_SUCCESS
               ? task_queue(stream, (struct task){.function = function, .argument = argument}, NULL)
               : status;
}
