/* The layouts are those of NVIDIA's open kernel modules, as far as the last field that is used. */
#include "controls.h"

#include <stdio.h>
#include <string.h>

#include "board.h"
#include "facts.h"
#include "memory.h"
#include "objects.h"

#define NO_ID UINT32_MAX

enum {
    IDS_IN_A_LIST = 32,
    MULTIPROCESSORS = 4,
    COPY_ENGINES = 4,
    FIRST_COPY_ENGINE = 9,
};

uint32_t gpu_id(unsigned gpu)
{
    return gpu_bus(gpu) << 8;
}

static unsigned gpu_with_id(uint32_t id)
{
    return (id >> 8) - gpu_bus(0);
}

static void driver_version(const struct control *control)
{
    struct {
        uint32_t longest;
        char *texts[3];
    } *p = control->parameters;
    p->longest = sizeof DRIVER_RELEASE;
    for (size_t i = 0; i < COUNT_OF(p->texts) && p->texts[i]; i++)
        memcpy(p->texts[i], DRIVER_RELEASE, sizeof DRIVER_RELEASE);
}

static void attached_gpus(const struct control *control)
{
    uint32_t *ids = control->parameters;
    for (unsigned gpu = 0; gpu < IDS_IN_A_LIST; gpu++)
        ids[gpu] = gpu < board_get()->gpu_count ? gpu_id(gpu) : NO_ID;
}

static void probed_gpus(const struct control *control)
{
    uint32_t *excluded = (uint32_t *)control->parameters + IDS_IN_A_LIST;
    attached_gpus(control);
    memset(excluded, 0xff, IDS_IN_A_LIST * sizeof *excluded);
}

static void active_gpus(const struct control *control)
{
    struct {
        uint32_t count;
        struct active {
            uint32_t id, partition, part;
        } gpus[MOST_GPUS];
    } *p = control->parameters;
    p->count = board_get()->gpu_count;
    for (unsigned gpu = 0; gpu < p->count; gpu++)
        p->gpus[gpu] = (struct active){gpu_id(gpu), NO_ID, NO_ID};
}

/* Its two versions have the same words at each end. */
static void describe_id(uint32_t *words, size_t board_word)
{
    unsigned gpu = gpu_with_id(words[0]);
    words[1] = 1; /* in use */
    words[2] = words[board_word + 1] = gpu;
    words[board_word] = words[0];
    words[board_word + 2] = NO_ID; /* its NUMA node */
}

static void id_info(const struct control *control)
{
    describe_id(control->parameters, 7);
}

static void id_info_v2(const struct control *control)
{
    describe_id(control->parameters, 5);
}

static void memory_place(const struct control *control)
{
    struct {
        uint32_t handle, flags, place;
    } *p = control->parameters;
    const struct memory *memory = object_find(control->client, p->handle)->memory;
    p->place = memory && memory->gpu >= 0 ? 2 : 1;
}

static void just_one(const struct control *control)
{
    *(uint32_t *)control->parameters = 1;
}

static void classes(const struct control *control)
{
    static const uint32_t all[] = {
        CLASS_SYSTEM_MEMORY, CLASS_GPU_MEMORY,    CLASS_VIRTUAL_MEMORY, CLASS_USER_MEMORY,
        CLASS_SUBDEVICE,     CLASS_ADDRESS_RANGE, CLASS_DEBUGGER,       CLASS_CONTEXT_SHARE,
        CLASS_ADDRESS_SPACE, CLASS_CHANNEL_GROUP, CLASS_DOORBELL,       CLASS_CHANNEL,
        CLASS_COPY_ENGINE,   CLASS_CONFIDENTIAL,  CLASS_COMPUTE_ENGINE,
    };
    uint32_t *words = control->parameters;
    words[0] = COUNT_OF(all);
    memcpy(words + 1, all, sizeof all);
}

static void name(const struct control *control)
{
    memcpy((uint32_t *)control->parameters + 1, GPU_NAME, sizeof GPU_NAME);
}

static void uuid(const struct control *control)
{
    struct {
        uint32_t index, flags, size;
        uint8_t bytes[16];
    } *p = control->parameters;
    p->size = sizeof p->bytes;
    gpu_uuid(control->gpu, p->bytes);
}

static void engines(const struct control *control)
{
    uint32_t *words = control->parameters;
    words[0] = 1 + COPY_ENGINES;
    words[1] = 1; /* graphics and compute */
    for (unsigned i = 0; i < COPY_ENGINES; i++)
        words[2 + i] = FIRST_COPY_ENGINE + i;
}

static void copy_engines(const struct control *control)
{
    const uint8_t shared_with_compute = 0xe3, for_the_host = 0xec;
    struct {
        uint8_t abilities[64][2];
        uint64_t present;
    } *p = control->parameters;
    p->present = (1 << COPY_ENGINES) - 1;
    for (unsigned i = 0; i < COPY_ENGINES; i++)
        p->abilities[i][0] = i < 2 ? shared_with_compute : for_the_host;
}

static void architecture(const struct control *control)
{
    const uint32_t hopper = 0x180, first_chip = 0, revision = 0xa1;
    memcpy(control->parameters, (uint32_t[]){hopper, first_chip, revision}, 3 * sizeof hopper);
}

static void pci_ids(const struct control *control)
{
    *(uint32_t *)control->parameters = PCI_DEVICE << 16 | PCI_VENDOR;
}

static void cluster_mask(const struct control *control)
{
    ((uint32_t *)control->parameters)[4] = 1;
}

/* Of the pairs of multiprocessors in a cluster. */
static void pair_mask(const struct control *control)
{
    uint32_t *words = control->parameters;
    words[5] = words[4] ? 0 : (1 << MULTIPROCESSORS / 2) - 1;
}

static void multiprocessors(const struct control *control)
{
    struct {
        struct place {
            uint16_t cluster, pair_in_cluster, place_in_pair, pair, unused[5];
        } places[512];
        uint16_t count, pair_count;
    } *p = control->parameters;
    p->count = MULTIPROCESSORS;
    p->pair_count = MULTIPROCESSORS / 2;
    for (unsigned i = 0; i < MULTIPROCESSORS; i++)
        p->places[i] = (struct place){0, i / 2, i % 2, i / 2, {0}};
}

static void processor_facts(const struct control *control)
{
    struct {
        uint32_t count;
        struct fact *facts;
    } *p = control->parameters;
    facts_of_processor(p->facts, p->count);
}

struct fact_list {
    uint32_t count;
    struct fact facts[];
};

static void memory_facts(const struct control *control)
{
    struct fact_list *p = control->parameters;
    facts_of_memory(control->gpu, p->facts, p->count);
}

static void bus_facts(const struct control *control)
{
    struct fact_list *p = control->parameters;
    facts_of_bus(control->gpu, p->facts, p->count);
}

static void all_clocks(const struct control *control)
{
    memset(control->parameters, 0xff, 2 * sizeof(uint32_t));
}

/* The clocks are not documented. The driver asks about the cores', and then the memory's. */
static void name_clocks(const struct control *control)
{
    struct {
        uint32_t flags, count;
        struct {
            uint32_t kind, id, unused, percent;
        } clocks[2];
    } *p = control->parameters;
    for (size_t i = 0; i < COUNT_OF(p->clocks); i++) {
        p->clocks[i].id = 1 << i;
        p->clocks[i].percent = 100;
    }
}

static void clock_rates(const struct control *control)
{
    struct {
        uint32_t header[5];
        struct {
            uint32_t id, least, kilohertz, unused;
        } clocks[2];
    } *p = control->parameters;
    p->clocks[0].kilohertz = 1980000;
    p->clocks[1].kilohertz = 2619000;
}

static const struct {
    uint32_t command;
    void (*answer)(const struct control *control); /* NULL for what this GPU lacks */
} answers[] = {
    {0x101, driver_version},
    {0x136, just_one}, /* there is no fabric to wait for */
    {0x201, attached_gpus},
    {0x202, id_info},
    {0x205, id_info_v2},
    {0x214, probed_gpus},
    {0x288, active_gpus},
    {0xd01, memory_place},
    {0x800280, just_one}, /* subdevice */
    {0x800292, classes},
    {0x20800110, name},
    {0x2080012f, NULL}, /* ECC */
    {0x2080014a, uuid},
    {0x20800170, engines},
    {0x208001a3, NULL}, /* a fabric */
    {0x20801201, processor_facts},
    {0x2080121b, multiprocessors},
    {0x2080122a, cluster_mask},
    {0x2080122b, pair_mask},
    {0x20801303, memory_facts},
    {0x20801701, architecture},
    {0x20801801, pci_ids},
    {0x20801823, bus_facts},
    {0x20802a0a, copy_engines},
    {0x20803002, NULL}, /* NVLink */
    {0x20809001, all_clocks},
    {0x20809009, all_clocks},
    {0x20809064, name_clocks},
    {0x2080a026, clock_rates},
};

enum status control_answer(uint32_t command, const struct control *control)
{
    for (size_t i = 0; i < COUNT_OF(answers); i++) {
        if (answers[i].command != command)
            continue;
        if (!answers[i].answer)
            return STATUS_NOT_SUPPORTED;
        answers[i].answer(control);
    }
    /* To all else, the zeros that the driver brought will do. */
    return STATUS_OK;
}
