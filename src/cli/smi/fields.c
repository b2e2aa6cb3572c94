#include "cli/smi/fields.h"

#include <string.h>

/* A reader sets the value whatever the status. It counts only on success. */

static nvmlReturn_t system_text(const struct field *field, void *function, nvmlDevice_t device,
                                json_t **value)
{
    (void)field, (void)device;
    char text[128] = "";
    nvmlReturn_t status = ((__typeof__(nvmlSystemGetDriverVersion) *)function)(text, sizeof text);
    *value = json_string(text);
    return status;
}

static nvmlReturn_t device_count(const struct field *field, void *function, nvmlDevice_t device,
                                 json_t **value)
{
    (void)field, (void)device;
    unsigned count = 0;
    nvmlReturn_t status = ((__typeof__(nvmlDeviceGetCount_v2) *)function)(&count);
    *value = json_integer(count);
    return status;
}

static nvmlReturn_t text(const struct field *field, void *function, nvmlDevice_t device,
                         json_t **value)
{
    (void)field;
    char words[256] = "";
    nvmlReturn_t status = ((__typeof__(nvmlDeviceGetName) *)function)(device, words, sizeof words);
    *value = json_string(words);
    return status;
}

static json_t *word_for(const struct field *field, unsigned number)
{
    for (unsigned i = 0; field->words[i]; i++)
        if (i == number)
            return json_string(field->words[i]);
    return json_null();
}

static nvmlReturn_t number(const struct field *field, void *function, nvmlDevice_t device,
                           json_t **value)
{
    unsigned answer = 0;
    nvmlReturn_t status = ((__typeof__(nvmlDeviceGetIndex) *)function)(device, &answer);
    *value = field->words ? word_for(field, answer) : json_integer(answer);
    return status;
}

static nvmlReturn_t watts(const struct field *field, void *function, nvmlDevice_t device,
                          json_t **value)
{
    (void)field;
    unsigned milliwatts = 0;
    nvmlReturn_t status = ((__typeof__(nvmlDeviceGetPowerUsage) *)function)(device, &milliwatts);
    *value = json_real(milliwatts / 1000.0);
    return status;
}

/* For a function that takes a sensor or a clock. */
static nvmlReturn_t chosen(const struct field *field, void *function, nvmlDevice_t device,
                           json_t **value)
{
    unsigned answer = 0;
    nvmlReturn_t status =
        ((__typeof__(nvmlDeviceGetClockInfo) *)function)(device, field->which, &answer);
    *value = json_integer(answer);
    return status;
}

/* For a function that gives the current mode and the one after a reset. */
static nvmlReturn_t mode(const struct field *field, void *function, nvmlDevice_t device,
                         json_t **value)
{
    unsigned modes[2] = {0};
    nvmlReturn_t status =
        ((__typeof__(nvmlDeviceGetMigMode) *)function)(device, &modes[0], &modes[1]);
    *value = word_for(field, modes[field->which]);
    return status;
}

static nvmlReturn_t capability(const struct field *field, void *function, nvmlDevice_t device,
                               json_t **value)
{
    (void)field;
    int major = 0, minor = 0;
    nvmlReturn_t status =
        ((__typeof__(nvmlDeviceGetCudaComputeCapability) *)function)(device, &major, &minor);
    *value = json_sprintf("%d.%d", major, minor);
    return status;
}

enum {
    TOTAL,
    USED,
    FREE,
    RESERVED,
};

static nvmlReturn_t memory(const struct field *field, void *function, nvmlDevice_t device,
                           json_t **value)
{
    nvmlMemory_t info = {0};
    nvmlReturn_t status = ((__typeof__(nvmlDeviceGetMemoryInfo) *)function)(device, &info);
    uint64_t bytes[] = {info.total, info.used, info.free,
                        info.total - min_u64(info.total, info.used + info.free)};
    *value = json_integer(bytes[field->which] / MIB);
    return status;
}

static nvmlReturn_t utilisation(const struct field *field, void *function, nvmlDevice_t device,
                                json_t **value)
{
    nvmlUtilization_t rates = {0};
    nvmlReturn_t status = ((__typeof__(nvmlDeviceGetUtilizationRates) *)function)(device, &rates);
    *value = json_integer(field->which ? rates.memory : rates.gpu);
    return status;
}

enum {
    BUS_ID,
    DOMAIN,
    BUS,
    DEVICE,
    DEVICE_ID,
    SUB_DEVICE_ID,
};

static nvmlReturn_t pci(const struct field *field, void *function, nvmlDevice_t device,
                        json_t **value)
{
    nvmlPciInfo_t info = {0};
    nvmlReturn_t status = ((__typeof__(nvmlDeviceGetPciInfo_v3) *)function)(device, &info);
    unsigned parts[] = {0,           info.domain,      info.bus,
                        info.device, info.pciDeviceId, info.pciSubSystemId};
    static const int digits[] = {0, 4, 2, 2, 8, 8};
    *value = field->which == BUS_ID
                 ? json_string(info.busId)
                 : json_sprintf("0x%0*X", digits[field->which], parts[field->which]);
    return status;
}

static const char *const switched[] = {"Disabled", "Enabled", NULL};
static const char *const compute_modes[] = {"Default", "Exclusive_Thread", "Prohibited",
                                            "Exclusive_Process", NULL};
static const char *const states[] = {"P0", "P1",  "P2",  "P3",  "P4",  "P5",  "P6",  "P7", "P8",
                                     "P9", "P10", "P11", "P12", "P13", "P14", "P15", NULL};

const struct field fields[] = {
    {"index", NULL, NULL, number, "nvmlDeviceGetIndex", 0, NULL},
    {"count", NULL, NULL, device_count, "nvmlDeviceGetCount_v2", 0, NULL},
    {"name", "gpu_name", NULL, text, "nvmlDeviceGetName", 0, NULL},
    {"uuid", "gpu_uuid", NULL, text, "nvmlDeviceGetUUID", 0, NULL},
    {"serial", "gpu_serial", NULL, text, "nvmlDeviceGetSerial", 0, NULL},
    {"driver_version", NULL, NULL, system_text, "nvmlSystemGetDriverVersion", 0, NULL},
    {"vbios_version", NULL, NULL, text, "nvmlDeviceGetVbiosVersion", 0, NULL},
    {"compute_cap", NULL, NULL, capability, "nvmlDeviceGetCudaComputeCapability", 0, NULL},
    {"pci.bus_id", "gpu_bus_id", NULL, pci, "nvmlDeviceGetPciInfo_v3", BUS_ID, NULL},
    {"pci.domain", NULL, NULL, pci, "nvmlDeviceGetPciInfo_v3", DOMAIN, NULL},
    {"pci.bus", NULL, NULL, pci, "nvmlDeviceGetPciInfo_v3", BUS, NULL},
    {"pci.device", NULL, NULL, pci, "nvmlDeviceGetPciInfo_v3", DEVICE, NULL},
    {"pci.device_id", NULL, NULL, pci, "nvmlDeviceGetPciInfo_v3", DEVICE_ID, NULL},
    {"pci.sub_device_id", NULL, NULL, pci, "nvmlDeviceGetPciInfo_v3", SUB_DEVICE_ID, NULL},
    {"pcie.link.gen.current", NULL, NULL, number, "nvmlDeviceGetCurrPcieLinkGeneration", 0, NULL},
    {"pcie.link.gen.max", NULL, NULL, number, "nvmlDeviceGetMaxPcieLinkGeneration", 0, NULL},
    {"pcie.link.width.current", NULL, NULL, number, "nvmlDeviceGetCurrPcieLinkWidth", 0, NULL},
    {"pcie.link.width.max", NULL, NULL, number, "nvmlDeviceGetMaxPcieLinkWidth", 0, NULL},
    {"memory.total", NULL, "MiB", memory, "nvmlDeviceGetMemoryInfo", TOTAL, NULL},
    {"memory.used", NULL, "MiB", memory, "nvmlDeviceGetMemoryInfo", USED, NULL},
    {"memory.free", NULL, "MiB", memory, "nvmlDeviceGetMemoryInfo", FREE, NULL},
    {"memory.reserved", NULL, "MiB", memory, "nvmlDeviceGetMemoryInfo", RESERVED, NULL},
    {"utilization.gpu", NULL, "%", utilisation, "nvmlDeviceGetUtilizationRates", 0, NULL},
    {"utilization.memory", NULL, "%", utilisation, "nvmlDeviceGetUtilizationRates", 1, NULL},
    {"temperature.gpu", NULL, NULL, chosen, "nvmlDeviceGetTemperature", NVML_TEMPERATURE_GPU, NULL},
    {"fan.speed", NULL, "%", number, "nvmlDeviceGetFanSpeed", 0, NULL},
    {"power.draw", NULL, "W", watts, "nvmlDeviceGetPowerUsage", 0, NULL},
    {"power.limit", NULL, "W", watts, "nvmlDeviceGetPowerManagementLimit", 0, NULL},
    {"enforced.power.limit", NULL, "W", watts, "nvmlDeviceGetEnforcedPowerLimit", 0, NULL},
    {"pstate", NULL, NULL, number, "nvmlDeviceGetPerformanceState", 0, states},
    {"clocks.current.graphics", "clocks.gr", "MHz", chosen, "nvmlDeviceGetClockInfo",
     NVML_CLOCK_GRAPHICS, NULL},
    {"clocks.current.sm", "clocks.sm", "MHz", chosen, "nvmlDeviceGetClockInfo", NVML_CLOCK_SM,
     NULL},
    {"clocks.current.memory", "clocks.mem", "MHz", chosen, "nvmlDeviceGetClockInfo", NVML_CLOCK_MEM,
     NULL},
    {"clocks.max.graphics", "clocks.max.gr", "MHz", chosen, "nvmlDeviceGetMaxClockInfo",
     NVML_CLOCK_GRAPHICS, NULL},
    {"clocks.max.sm", NULL, "MHz", chosen, "nvmlDeviceGetMaxClockInfo", NVML_CLOCK_SM, NULL},
    {"clocks.max.memory", "clocks.max.mem", "MHz", chosen, "nvmlDeviceGetMaxClockInfo",
     NVML_CLOCK_MEM, NULL},
    {"compute_mode", NULL, NULL, number, "nvmlDeviceGetComputeMode", 0, compute_modes},
    {"persistence_mode", NULL, NULL, number, "nvmlDeviceGetPersistenceMode", 0, switched},
    {"display_mode", NULL, NULL, number, "nvmlDeviceGetDisplayMode", 0, switched},
    {"display_active", NULL, NULL, number, "nvmlDeviceGetDisplayActive", 0, switched},
    {"ecc.mode.current", NULL, NULL, mode, "nvmlDeviceGetEccMode", 0, switched},
    {"mig.mode.current", NULL, NULL, mode, "nvmlDeviceGetMigMode", 0, switched},
    {0},
};

const struct field *field_find(const char *name)
{
    for (const struct field *field = fields; field->name; field++)
        if (!strcmp(name, field->name) || (field->alias && !strcmp(name, field->alias)))
            return field;
    return NULL;
}

const char *field_show(const json_t *gpu, const char *name, bool with_unit, char space[128])
{
    const struct field *field = field_find(name);
    const json_t *value = json_object_get(gpu, field->name);
    if (!json_is_number(value))
        return json_is_string(value) ? json_string_value(value) : "[N/A]";
    bool shows_unit = with_unit && field->unit;
    snprintf(space, 128, "%.*f%s%s", json_is_real(value) ? 2 : 0, json_number_value(value),
             shows_unit ? " " : "", shows_unit ? field->unit : "");
    return space;
}
