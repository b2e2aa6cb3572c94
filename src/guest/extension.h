/*
 * What our other libraries need from our libcuda beyond the driver API. It is private to
 * one build, and is reached through cuGetExportTable so that libcuda exports nothing of its own.
 */
#pragma once

#include "base/switches.h"
#include "generated/messages.h"
#include "guest/kernel_settings.h"
#include "guest/trace.h"

#define STREAM_LEGACY ((struct CUstream_st *)CU_STREAM_LEGACY)
#define STREAM_PER_THREAD ((struct CUstream_st *)CU_STREAM_PER_THREAD)

/* As the guest sees it. It never changes once connected. */
struct device_info {
    uint32_t host_ordinal, pci_class;
    char name[256];
    uint8_t uuid[16];
    bool is_mig;
    uint64_t total_memory, granularity;
    int32_t attributes[CU_DEVICE_ATTRIBUTE_MAX];
};

struct host_info {
    int driver_version;
    char driver_release[80], nvml_release[80];
    unsigned image_kinds;
    unsigned device_count; /* CUDA_VISIBLE_DEVICES hides none of these */
    struct device_info *devices;
};

struct described_library;

/* One call of a described library, with what its description's conditions make of it. */
struct forwarded {
    const struct described_library *library;
    uint32_t call;
    uint64_t *words; /* the arguments, which may be overwritten */
    bool is_valid, is_plain, is_empty;
};

struct extension {
    /* False if tracing is off, or if this call is inside another. */
    bool (*trace_begin)(struct trace_span *span);
    void (*trace_end)(const struct trace_span *span, const char *function, const char *status,
                      bool succeeded, const struct trace_argument *arguments);
    void (*report_unsupported)(const char *what);
    void (*report_private_call)(void); /* of a function that is in none of NVIDIA's headers */
    bool (*shortcut_is_on)(enum shortcut shortcut);

    /* The error that every call now gives, if there is one. */
    CUresult (*fault)(void);

    CUresult (*connect)(const struct host_info **host);
    CUresult (*device_memory)(uint32_t host_ordinal, struct device_memory_reply *memory);
    CUresult (*device_metric)(uint32_t host_ordinal, enum device_metric metric, unsigned *value);
    CUresult (*device_processes)(uint32_t host_ordinal, struct device_processes_reply *processes);

    /* Makes a device's primary context current, holding one reference for all the runtimes. */
    CUresult (*select_device)(int ordinal);
    /* Selects device 0 if no context is current. The id changes whenever the context is reset. */
    CUresult (*need_context)(uint64_t *id);
    /* As cuModuleUnload, but a program's exit must not wait for its kernels. */
    CUresult (*discard_module)(CUmodule module);
    /* As a kernel's setting reaches a function: one that was made in the function itself wins. */
    CUresult (*inherit_setting)(CUfunction function, unsigned setting, int value);
    CUresult (*inherited_settings)(CUfunction function, int values[FUNCTION_SETTING_COUNT]);

    /* These two return the library's own status. */
    int32_t (*forward)(const struct forwarded *request);
    /* For a setting: fills in the words after its object, with what it was last given. */
    int32_t (*recall)(const struct forwarded *request);
    /* For an operand that travels inside host data: gives the address by which kernels know it. */
    CUresult (*find_on_device)(uint64_t *address);
    /* NULL for anything but a described library's live object. */
    const struct device_info *(*device_of)(const void *handle);
};

/* Never NULL. Over another libcuda, which a user may have put first, calls fail and say why. */
const struct extension *extension(void);
