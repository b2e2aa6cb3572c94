#include "host/daemon/monitoring/metrics.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/histogram.h"
#include "host/daemon/monitoring/snapshot.h"

/* Of the bounds, only 1, 2 and 5 times each power of ten become series. */
enum {
    BOUNDS_PER_SERIES = 2
};

struct sample {
    FILE *out;
    const char *name, *tenant;
    json_t *value;
};

struct family {
    const char *name, *type;
    const char *part, *member; /* where its value is, in a tenant's snapshot */
    void (*write)(struct sample sample);
    const char *help;
};

static void write_label(FILE *out, const char *name, const char *value)
{
    fprintf(out, "%s=\"", name);
    for (; value && *value; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n')
            fputc('\\', out);
        fputc(*value == '\n' ? 'n' : *value, out);
    }
    fputc('"', out);
}

/* All but the value. The second label may be NULL. */
static void write_series(struct sample sample, const char *suffix, const char *label,
                         const char *value)
{
    fprintf(sample.out, "vgpu_tenant_%s%s{", sample.name, suffix);
    write_label(sample.out, "tenant", sample.tenant);
    if (label) {
        fputc(',', sample.out);
        write_label(sample.out, label, value);
    }
    fputs("} ", sample.out);
}

static void write_integer(FILE *out, json_t *value)
{
    fprintf(out, "%" JSON_INTEGER_FORMAT "\n", json_integer_value(value));
}

static void write_seconds(FILE *out, json_t *value)
{
    uint64_t nanoseconds = json_integer_value(value);
    fprintf(out, "%" PRIu64 ".%09" PRIu64 "\n", nanoseconds / SECOND, nanoseconds % SECOND);
}

static void write_time(struct sample sample)
{
    write_series(sample, "", NULL, NULL);
    write_seconds(sample.out, sample.value);
}

/* A limit that is not set has no series. */
static void write_number(struct sample sample)
{
    if (json_is_null(sample.value))
        return;
    write_series(sample, "", NULL, NULL);
    write_integer(sample.out, sample.value);
}

static void write_presence(struct sample sample)
{
    write_series(sample, "", NULL, NULL);
    fputs(json_is_null(sample.value) ? "0\n" : "1\n", sample.out);
}

static void write_memory(struct sample sample)
{
    for (size_t i = 0; i < json_array_size(sample.value); i++) {
        json_t *gpu = json_array_get(sample.value, i);
        char ordinal[16];
        snprintf(ordinal, sizeof ordinal, "%d",
                 (int)json_integer_value(json_object_get(gpu, "gpu")));
        write_series(sample, "", "gpu", ordinal);
        write_integer(sample.out, json_object_get(gpu, "memory_bytes"));
    }
}

static void write_kinds(struct sample sample)
{
    for (void *at = json_object_iter(sample.value); at;
         at = json_object_iter_next(sample.value, at)) {
        write_series(sample, "", "kind", json_object_iter_key(at));
        write_integer(sample.out, json_object_iter_value(at));
    }
}

static void write_histogram(struct sample sample)
{
    json_t *counts = json_object_get(sample.value, "counts");
    uint64_t count = 0;
    for (unsigned bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        count += json_integer_value(json_array_get(counts, bucket));
        char bound[16] = "+Inf";
        if (bucket < HISTOGRAM_BOUNDS && bucket % BOUNDS_PER_SERIES)
            continue;
        if (bucket < HISTOGRAM_BOUNDS)
            snprintf(bound, sizeof bound, "%g", (double)histogram_bound(bucket) / (double)SECOND);
        write_series(sample, "_bucket", "le", bound);
        fprintf(sample.out, "%" PRIu64 "\n", count);
    }
    write_series(sample, "_sum", NULL, NULL);
    write_seconds(sample.out, json_object_get(sample.value, "sum"));
    write_series(sample, "_count", NULL, NULL);
    fprintf(sample.out, "%" PRIu64 "\n", count);
}

static const struct family families[] = {
    {"memory_bytes", "gauge", "state", "gpus", write_memory, "Memory that it holds on a GPU."},
    {"memory_quota_bytes", "gauge", "state", "memory_quota_bytes", write_number,
     "Memory that it may hold on each GPU."},
    {"host_memory_bytes", "gauge", "state", "host_memory_bytes", write_number,
     "Host memory that it has pinned or queued."},
    {"host_memory_quota_bytes", "gauge", "state", "host_memory_quota_bytes", write_number,
     "Host memory that it may pin or queue."},
    {"weight", "gauge", "state", "weight", write_number, "Its weight in the scheduler."},
    {"processes", "gauge", "state", "processes", write_number, "Its connected programs."},
    {"quarantined", "gauge", "state", "quarantine", write_presence, "1 while it is in quarantine."},
    {"faults_total", "counter", "state", "faults", write_kinds, "Its workers that have failed."},
    {"calls_total", "counter", "counters", "calls", write_number, "Calls that reached the host."},
    {"round_trips_total", "counter", "counters", "round_trips", write_number,
     "Calls that the program waited for."},
    {"device_seconds_total", "counter", "counters", "device_time", write_time,
     "Time for which its work held a GPU."},
    {"queue_wait_seconds", "histogram", "counters", "queue_wait", write_histogram,
     "How long its work waited for a turn on a GPU."},
    {"call_latency_seconds", "histogram", "counters", "call_latency", write_histogram,
     "How long the host took to answer a round trip."},
};

static void write_family(FILE *out, const struct family *family, json_t *tenants)
{
    fprintf(out, "# HELP vgpu_tenant_%s %s\n# TYPE vgpu_tenant_%s %s\n", family->name, family->help,
            family->name, family->type);
    for (size_t i = 0; i < json_array_size(tenants); i++) {
        json_t *tenant = json_array_get(tenants, i);
        json_t *name = json_object_get(json_object_get(tenant, "state"), "name");
        json_t *value = json_object_get(json_object_get(tenant, family->part), family->member);
        family->write((struct sample){out, family->name, json_string_value(name), value});
    }
}

static void write_build(FILE *out, json_t *snapshot)
{
    fputs("# HELP vgpu_build_info vgpud's version, and the device that it serves.\n"
          "# TYPE vgpu_build_info gauge\n"
          "vgpu_build_info{version=\"" VGPU_VERSION "\",",
          out);
    write_label(out, "device", json_string_value(json_object_get(snapshot, "device")));
    fputs("} 1\n", out);
}

bool metrics_write(struct buffer *page)
{
    json_t *snapshot = snapshot_take();
    char *text = NULL;
    FILE *out = snapshot ? open_memstream(&text, &page->size) : NULL;
    bool whole = out;
    if (out) {
        write_build(out, snapshot);
        for (size_t i = 0; i < COUNT_OF(families); i++)
            write_family(out, &families[i], json_object_get(snapshot, "tenants"));
        whole = !ferror(out);
        whole &= fclose(out) == 0;
    }
    page->data = (uint8_t *)text;
    page->capacity = page->size;
    json_decref(snapshot);
    return whole;
}
