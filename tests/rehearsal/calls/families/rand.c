/* cuRAND. What a host generator makes is shown, where no rounding can differ. */
#include <curand.h>
#include <stdlib.h>

#include "base/hash.h"
#include "objects.h"
#include "streams.h"

enum {
    ROOM = 64 * sizeof(double)
};

/* What a generator's detail points to. */
struct state {
    void *output; /* on the device; NULL for a host generator */
    CUstream stream;
    char stream_name[sizeof((struct object *)0)->name]; /* empty for a default one */
};

static struct state *state_of(const struct object *generator)
{
    static struct state none;
    return generator->kind ? (struct state *)generator->detail : &none;
}

KIND(GENERATOR, "generator", NULL);
KIND(DISTRIBUTION, "distribution", NULL);

static bool is_in_this_context(const struct object *object)
{
    CUcontext context;
    return context_is_usable() && !cuCtxGetCurrent(&context) && object->context == context;
}

/* Before their contexts end. */
static void destroy_all(void)
{
    for (struct object *each; (each = object_after(NULL, GENERATOR | DISTRIBUTION));) {
        MUST(cuCtxPushCurrent(each->context));
        MUST(each->kind == GENERATOR ? curandDestroyGenerator(each->value)
                                     : curandDestroyDistribution(each->value));
        MUST(cuCtxPopCurrent(&each->context));
        object_forget(each);
    }
}

/* cuRAND allocates memory and waits for the device at times of its own choosing. */
static void outside_captures(void)
{
    if (any_capture() || !context_is_usable())
        drop_step();
}

static void *new_object(enum kind kind)
{
    outside_captures();
    at_sequence_end(destroy_all);
    return made(kind);
}

static void give_state(void *room)
{
    static struct state states[1024];
    static size_t taken;
    struct state *state = &states[taken++ % COUNT_OF(states)];
    *state = (struct state){0};
    object_find(*(void **)room, GENERATOR)->detail = (intptr_t)state;
}

static void give_output(void *room)
{
    MUST(
        cuMemAlloc((CUdeviceptr *)&state_of(object_find(*(void **)room, GENERATOR))->output, ROOM));
}

static curandGenerator_t *new_generator(bool on_device)
{
    curandGenerator_t *room = new_object(GENERATOR);
    on_success(give_state, room);
    if (on_device)
        on_success(give_output, room);
    return room;
}

static void forget(void *object)
{
    object_forget(object);
}

static void *draw(enum kind kind, bool (*accepts)(const struct object *))
{
    if (!wrong(1))
        return pick(kind, accepts)->value;
    say("NULL");
    return NULL;
}

static void *last_use(enum kind kind)
{
    outside_captures();
    void *value = draw(kind, is_in_this_context);
    on_success(forget, picked(kind));
    return value;
}

static bool can_work(const struct object *generator)
{
    const struct state *state = state_of(generator);
    const struct object *stream = object_find(state->stream, STREAM);
    return is_in_this_context(generator) &&
           (!*state->stream_name || (stream && !strcmp(stream->name, state->stream_name)));
}

static curandGenerator_t working(void)
{
    outside_captures();
    curandGenerator_t generator = draw(GENERATOR, can_work);
    uses_stream(state_of(picked(GENERATOR))->stream);
    return generator;
}

static void keep_stream(void *unused)
{
    (void)unused;
    struct state *state = state_of(picked(GENERATOR));
    state->stream = used_stream();
    memcpy(state->stream_name, picked(STREAM)->name, sizeof state->stream_name);
}

static cudaStream_t new_stream(void)
{
    CUstream drawn = stream();
    if (picked(STREAM)->kind && !is_in_this_context(picked(STREAM)))
        drop_step();
    on_success(keep_stream, NULL);
    return drawn;
}

static void show_values(void *values)
{
    say("%08x", (uint32_t)hash_bytes(values, ROOM));
}

static void *values(enum shown how)
{
    void *on_device = state_of(picked(GENERATOR))->output;
    if (on_device)
        return on_device;
    void *on_host = scratch(ROOM);
    if (how == SHOWN)
        on_success(show_values, on_host);
    return on_host;
}

static void show_table(void *room)
{
    show_values(*(void **)room);
}

/* NVIDIA's cuRAND crashes if these are NULL. */
static void *room_for(void (*show)(void *room))
{
    outside_captures();
    void *room = scratch(sizeof(void *));
    on_success(show, room);
    return room;
}

static void show_number(void *room)
{
    say("%d", *(int *)room);
}

#define IDLE draw(GENERATOR, is_in_this_context)
/* NVIDIA's host generators take seconds to start MRG32k3a and MT19937. */
#define QUICK_TYPES 100, 101, 141, 161, 200, 201, 202, 203, 204
#define COUNT value(GOOD(0, 1, 2, 6, 7, 12, 60), NEVER_BAD)
#define LAMBDA (value(GOOD(1, 40, 1999), BAD(0, -1, 400001)))

CALL(USUAL, curandCreateGenerator, new_generator(true),
     value(GOOD(QUICK_TYPES, 121, 142), BAD(1, 205)));
CALL(USUAL, curandCreateGeneratorHost, new_generator(false), value(GOOD(QUICK_TYPES), BAD(1, 205)));
CALL(RARE, curandDestroyGenerator, last_use(GENERATOR));
CALL(USUAL, curandSetStream, IDLE, new_stream());
CALL(USUAL, curandSetPseudoRandomGeneratorSeed, IDLE, said(below(3)));
CALL(USUAL, curandSetGeneratorOffset, IDLE, value(GOOD(0, 1, 5000, 1 << 30), NEVER_BAD));
CALL(USUAL, curandSetGeneratorOrdering, IDLE,
     value(GOOD(100, 101, 102, 103, 104, 201), BAD(0, 105)));
CALL(USUAL, curandSetQuasiRandomGeneratorDimensions, IDLE, between(1, 3, BAD(0, 20001)));
CALL(RARE, curandGenerateSeeds, working());
CALL(USUAL, curandGenerate, working(), values(SHOWN), COUNT);
CALL(USUAL, curandGenerateLongLong, working(), values(SHOWN), COUNT);
CALL(USUAL, curandGenerateUniform, working(), values(SHOWN), COUNT);
CALL(USUAL, curandGenerateUniformDouble, working(), values(SHOWN), COUNT);
CALL(RARE, curandGenerateNormal, working(), values(HIDDEN), COUNT, 1, 2);
CALL(RARE, curandGenerateNormalDouble, working(), values(HIDDEN), COUNT, 1, 2);
CALL(RARE, curandGenerateLogNormal, working(), values(HIDDEN), COUNT, 1, 2);
CALL(RARE, curandGenerateLogNormalDouble, working(), values(HIDDEN), COUNT, 1, 2);
CALL(USUAL, curandGeneratePoisson, working(), values(SHOWN), COUNT, LAMBDA);
CALL(RARE, curandCreatePoissonDistribution, LAMBDA, new_object(DISTRIBUTION));
CALL(RARE, curandDestroyDistribution, last_use(DISTRIBUTION));
CALL(RARE, curandGetDirectionVectors32, room_for(show_table), between(101, 102, BAD(100, 103)));
CALL(RARE, curandGetDirectionVectors64, room_for(show_table), between(103, 104, BAD(102, 105)));
CALL(RARE, curandGetScrambleConstants32, room_for(show_table));
CALL(RARE, curandGetScrambleConstants64, room_for(show_table));
CALL(RARE, curandGetVersion, room_for(show_number));
CALL(RARE, curandGetProperty, between(MAJOR_VERSION, PATCH_LEVEL, BAD(3, -1)),
     room_for(show_number));
