#include "host/worker/cuda/tasks/graph_tasks.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "generated/messages.h"
#include "host/worker/core/outbox.h"
#include "host/worker/cuda/tasks/graph_flags.h"

struct task_set {
    struct list link; /* in the context's open ones, until its capture ends */
    struct context *context;
    const struct stream *origin; /* compared, and never followed */
    struct buffer tasks;         /* of struct captured_task * */
    uint64_t holders;
};

struct task_hold {
    struct list link; /* in the context's retired ones */
    struct task_set *set;
    CUevent last_launch; /* an executable's launches run one after another */
    bool has_lost_track;
    struct graph_flags flags;
};

/* A context's. */
struct captured_tasks {
    struct range_map by_id;
    struct list open_sets, retired_holds;
};

static struct context_part part;

static struct captured_tasks *tasks_of(const struct context *context)
{
    return context_state(context, &part);
}

static struct task_set *set_begun_by(const struct stream *origin)
{
    FOR_EACH (struct task_set, set, &tasks_of(origin->object.context)->open_sets)
        if (set->origin == origin)
            return set;
    return NULL;
}

CUresult task_set_begin(struct stream *origin)
{
    if (set_begun_by(origin))
        return CUDA_SUCCESS;
    struct task_set *set = malloc(sizeof *set);
    if (!set)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *set = (struct task_set){.context = origin->object.context, .origin = origin, .holders = 1};
    list_append(&tasks_of(set->context)->open_sets, &set->link);
    return CUDA_SUCCESS;
}

static void release_task(struct context *context, struct captured_task *task)
{
    if (--task->holders)
        return;
    struct writer writer;
    write_header(&writer, MESSAGE_TASK_RELEASED, 0);
    encode_task_released_request(&writer,
                                 &(struct task_released_request){task->id.start, task->captures});
    outbox_send(&writer);
    if (task->mirror)
        mirror_give_back(context, task->mirror);
    range_map_remove(&tasks_of(context)->by_id, &task->id);
    free(task);
}

static bool include(struct task_set *set, struct captured_task *task)
{
    bool included = buffer_append(&set->tasks, &task, sizeof task);
    task->holders += included;
    return included;
}

/* A stream that was drawn in does not know its capture, so each that is open answers for it. */
static bool include_in_all(const struct stream *stream, struct captured_task *task)
{
    FOR_EACH (struct task_set, set, &tasks_of(stream->object.context)->open_sets)
        if (stream_charge_capture(stream, sizeof task) != CUDA_SUCCESS || !include(set, task))
            return false;
    return task->holders > 1;
}

CUresult task_set_add(const struct stream *stream, uint32_t id, struct captured_task **added)
{
    struct context *context = stream->object.context;
    struct captured_task *task =
        (struct captured_task *)range_map_at(&tasks_of(context)->by_id, id);
    if (!task) {
        task = malloc(sizeof *task);
        if (!task)
            return CUDA_ERROR_OUT_OF_MEMORY;
        *task = (struct captured_task){.id = {.start = id, .size = 1}};
        range_map_insert(&tasks_of(context)->by_id, &task->id);
    }
    task->captures++;
    task->holders++;
    struct task_set *own = set_begun_by(stream);
    bool included = own ? include(own, task) : include_in_all(stream, task);
    *added = task;
    release_task(context, task);
    return included ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

struct task_set *task_set_end(struct stream *origin)
{
    struct task_set *set = set_begun_by(origin);
    if (!set)
        return NULL;
    list_remove(&set->link);
    if (set->tasks.size)
        return set;
    task_set_release(set);
    return NULL;
}

void task_set_release(struct task_set *set)
{
    if (!set || --set->holders)
        return;
    struct captured_task **tasks = (struct captured_task **)set->tasks.data;
    for (size_t i = 0; i < set->tasks.size / sizeof *tasks; i++)
        release_task(set->context, tasks[i]);
    buffer_free(&set->tasks);
    free(set);
}

CUresult task_hold_create(struct call *call, struct task_set *set, CUgraph graph,
                          struct task_hold **created)
{
    *created = NULL;
    if (!set)
        return CUDA_SUCCESS;
    struct task_hold *hold = calloc(1, sizeof *hold);
    CUresult status = hold ? backend.cuEventCreate(&hold->last_launch, CU_EVENT_DISABLE_TIMING)
                           : CUDA_ERROR_OUT_OF_MEMORY;
    if (status == CUDA_SUCCESS &&
        (status = graph_flags_open(&hold->flags, call, graph)) != CUDA_SUCCESS)
        backend.cuEventDestroy_v2(hold->last_launch);
    if (status != CUDA_SUCCESS) {
        free(hold);
        return status;
    }
    hold->set = set;
    set->holders++;
    *created = hold;
    return CUDA_SUCCESS;
}

CUgraph task_hold_graph(const struct task_hold *hold, CUgraph graph)
{
    return hold && hold->flags.graph ? hold->flags.graph : graph;
}

CUresult task_hold_launch(struct task_hold *hold, CUgraphExec executable, CUstream stream)
{
    if (hold && (hold->flags.graph || hold->flags.running.count)) {
        meter_note_batch(streams_of(hold->set->context)->meter, &hold->flags.running);
        transfers_expect_graph();
    }
    CUresult status = backend.cuGraphLaunch(executable, stream);
    if (hold && status == CUDA_SUCCESS)
        hold->has_lost_track = backend.cuEventRecord(hold->last_launch, stream) != CUDA_SUCCESS;
    return status;
}

static void free_hold(struct task_hold *hold)
{
    meter_forget_flags(streams_of(hold->set->context)->meter, &hold->flags.running);
    graph_flags_close(&hold->flags, hold->set->context);
    backend.cuEventDestroy_v2(hold->last_launch);
    task_set_release(hold->set);
    free(hold);
}

static bool has_ended(const struct task_hold *hold)
{
    return !hold->has_lost_track && backend.cuEventQuery(hold->last_launch) == CUDA_SUCCESS;
}

void task_hold_retire(struct task_hold *hold)
{
    if (hold && has_ended(hold))
        free_hold(hold);
    else if (hold)
        list_append(&tasks_of(hold->set->context)->retired_holds, &hold->link);
}

bool task_holds_collect(struct context *context)
{
    struct list *holds = &tasks_of(context)->retired_holds;
    if (!list_empty(holds) && context_enter(context) != CUDA_SUCCESS)
        return false;
    for (struct list *link = holds->next, *next; link != holds; link = next) {
        next = link->next;
        if (has_ended((struct task_hold *)link)) {
            list_remove(link);
            free_hold((struct task_hold *)link);
        }
    }
    return list_empty(holds);
}

static void init_tasks(void *state)
{
    struct captured_tasks *tasks = state;
    list_init(&tasks->open_sets);
    list_init(&tasks->retired_holds);
}

static void close_tasks(struct context *context)
{
    for (struct list *link; (link = list_pop(&tasks_of(context)->retired_holds));)
        free_hold((struct task_hold *)link);
    for (struct list *link; (link = list_pop(&tasks_of(context)->open_sets));)
        task_set_release((struct task_set *)link);
}

CONTEXT_PART(part, .size = sizeof(struct captured_tasks), .init = init_tasks,
             .stage = CLOSING_HOLDERS, .close = close_tasks)
