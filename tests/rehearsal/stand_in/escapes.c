/* The layouts are those of NVIDIA's open kernel modules, as far as the last field that is used. */
#include "escapes.h"

#include <string.h>

#include "board.h"
#include "channel.h"
#include "controls.h"
#include "interrupts.h"
#include "memory.h"
#include "objects.h"

enum escape {
    ALLOCATE_MEMORY = 0x27,
    FREE = 0x29,
    CONTROL = 0x2a,
    ALLOCATE = 0x2b,
    DUPLICATE = 0x34,
    MAP_MEMORY = 0x4e,
    READ_EVENT = 0x52,
    LIST_CARDS = 0xc8,
    OPEN_EVENT = 0xce,
    CLOSE_EVENT = 0xcf,
    CHECK_VERSION = 0xd2,
};

#define EVENT_OF_FINISHED_WORK 0x08000000u

struct new_object {
    uint32_t client, parent, handle, class;
};

/* It has a longer form, which keeps the status further on. */
struct allocation {
    struct new_object new;
    void *parameters;
    uint32_t parameters_size, status;
    uint32_t longer[2], longer_status;
};

struct memory_parameters {
    uint32_t description[16];
    uint64_t size, alignment, offset, limit;
};

struct channel_parameters {
    uint32_t error_memory, buffer;
    uint64_t queue;
    uint32_t queue_length, flags, context_share, address_space, control_memory[8];
    uint64_t control_offset[8];
};

struct event_parameters {
    uint32_t client, source, class, index;
    uint64_t fd;
};

struct card {
    bool is_valid;
    uint32_t domain;
    uint8_t bus, slot, function;
    uint16_t vendor, device;
    uint32_t id;
    uint16_t interrupt;
    uint64_t registers, registers_size, aperture, aperture_size;
    uint32_t minor;
    char name[10];
};

static void list_cards(struct card *cards, size_t size)
{
    unsigned count = board_get()->gpu_count;
    memset(cards, 0, size);
    for (unsigned gpu = 0; gpu < count; gpu++)
        cards[gpu] = (struct card){.is_valid = true,
                                   .bus = gpu_bus(gpu),
                                   .vendor = PCI_VENDOR,
                                   .device = PCI_DEVICE,
                                   .id = gpu_id(gpu),
                                   .registers_size = 16 * MIB,
                                   .aperture_size = 128 * GIB,
                                   .minor = gpu_minor(gpu, count)};
}

static enum status give_memory(struct object *object, int gpu, uint64_t size)
{
    object->memory = memory_create(gpu, size);
    if (object->memory)
        return STATUS_OK;
    object_destroy(object);
    return STATUS_NO_MEMORY;
}

static enum status allocate(struct new_object *new, void *parameters)
{
    struct object *object = object_create(new->client, new->parent, &new->handle);
    trace("allocate class %#x as %#x\n", new->class, new->handle);
    if (new->class == CLASS_DEVICE) {
        object->gpu = *(uint32_t *)parameters;
    } else if (new->class == CLASS_GPU_MEMORY || new->class == CLASS_SYSTEM_MEMORY) {
        struct memory_parameters *memory = parameters;
        memory->limit = memory->size - 1;
        return give_memory(object, new->class == CLASS_GPU_MEMORY ? (int)object->gpu : ON_HOST,
                           memory->size);
    } else if (new->class == CLASS_CHANNEL) {
        const struct channel_parameters *channel = parameters;
        struct memory *control = object_find(new->client, channel->control_memory[0])->memory;
        struct memory *errors = object_find(new->client, channel->error_memory)->memory;
        object->channel = channel_create(channel->queue, channel->queue_length, control,
                                         channel->control_offset[0], errors);
    } else if (new->class == CLASS_OS_EVENT) {
        const struct event_parameters *event = parameters;
        trace("event %#x on %d\n", event->index, (int)event->fd);
        if (event->index & EVENT_OF_FINISHED_WORK)
            interrupt_follow_work((int)event->fd);
    }
    return STATUS_OK;
}

static void allocate_memory(void *request)
{
    struct {
        struct new_object new;
        uint32_t flags;
        void *address;
        uint64_t limit;
        uint32_t status, padding;
        int fd;
    } *r = request;
    struct object *object = object_create(r->new.client, r->new.parent, &r->new.handle);
    r->status = STATUS_OK;
    if (r->new.class == CLASS_USER_MEMORY)
        object->memory = memory_borrow(r->address, r->limit + 1);
    else if ((r->status = give_memory(object, ON_HOST, r->limit + 1)) == STATUS_OK)
        memory_expect_mapping(r->fd, object->memory, 0);
}

static void duplicate(void *request)
{
    struct {
        uint32_t client, parent, handle, source_client, source, flags, status;
    } *r = request;
    const struct object *source = object_find(r->source_client, r->source);
    struct object *copy = object_create(r->client, r->parent, &r->handle);
    copy->memory = source && source->memory ? memory_hold(source->memory) : NULL;
    r->status = STATUS_OK;
}

static void free_object(void *request)
{
    struct {
        uint32_t client, parent, handle, status;
    } *r = request;
    struct object *object = object_find(r->client, r->handle);
    if (object)
        object_destroy(object);
    r->status = STATUS_OK;
}

static void map_memory(void *request)
{
    struct {
        uint32_t client, device, handle;
        uint64_t offset, size, address;
        uint32_t status, flags;
        int fd;
    } *r = request;
    memory_expect_mapping(r->fd, object_find(r->client, r->handle)->memory, r->offset);
    r->status = STATUS_OK;
}

static void control(void *request)
{
    struct {
        uint32_t client, handle, command, flags;
        void *parameters;
        uint32_t size, status;
    } *r = request;
    const struct object *object = object_find(r->client, r->handle);
    r->status = control_answer(
        r->command, &(struct control){r->client, object ? object->gpu : 0, r->parameters});
    trace("control %#x of %u bytes: %#x\n", r->command, r->size, r->status);
}

void escape_answer(int fd, unsigned number, void *request, size_t size)
{
    uint32_t *words = request;
    struct allocation *allocation = request;
    switch (number) {
    case ALLOCATE:
        *(size < sizeof *allocation ? &allocation->status : &allocation->longer_status) =
            allocate(&allocation->new, allocation->parameters);
        break;
    case ALLOCATE_MEMORY:
        allocate_memory(request);
        break;
    case DUPLICATE:
        duplicate(request);
        break;
    case FREE:
        free_object(request);
        break;
    case MAP_MEMORY:
        map_memory(request);
        break;
    case CONTROL:
        control(request);
        break;
    case OPEN_EVENT:
        interrupt_open(fd);
        break;
    case CLOSE_EVENT:
        interrupt_close(fd);
        break;
    case READ_EVENT:
        words[3] = STATUS_NO_EVENT;
        break;
    case LIST_CARDS:
        list_cards(request, size);
        break;
    case CHECK_VERSION:
        words[1] = true;
        break;
    default:
        /* The driver clears each request, so one that is left alone has succeeded. */
        trace("escape %#x\n", number);
    }
}
