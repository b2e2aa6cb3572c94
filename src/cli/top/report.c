#include "cli/top/report.h"

#include "base/clock.h"
#include "base/histogram.h"

enum {
    REPORT_FORMAT = 1
};

/* One tenant at two moments. With no earlier one, the span starts at zero. */
struct span {
    json_t *earlier, *later;
};

static uint64_t difference(json_t *earlier, json_t *later)
{
    json_int_t from = json_integer_value(earlier), to = json_integer_value(later);
    return to > from ? (uint64_t)to - (uint64_t)from : 0;
}

static struct span member(struct span span, const char *name)
{
    return (struct span){json_object_get(span.earlier, name), json_object_get(span.later, name)};
}

static uint64_t growth(struct span span, const char *name)
{
    span = member(span, name);
    return difference(span.earlier, span.later);
}

static double in_seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / (double)SECOND;
}

static json_t *quantile(const struct histogram *histogram, double fraction)
{
    return histogram_count(histogram)
               ? json_real(in_seconds(histogram_quantile(histogram, fraction)))
               : json_null();
}

static json_t *distribution(struct span span)
{
    struct span counts = member(span, "counts");
    struct histogram histogram;
    for (unsigned i = 0; i < HISTOGRAM_BUCKETS; i++)
        histogram.counts[i] =
            difference(json_array_get(counts.earlier, i), json_array_get(counts.later, i));
    return json_pack("{sI sf so so so}", "count", (json_int_t)histogram_count(&histogram), "sum",
                     in_seconds(growth(span, "sum")), "p50", quantile(&histogram, 0.50), "p95",
                     quantile(&histogram, 0.95), "p99", quantile(&histogram, 0.99));
}

static json_t *activity(struct span span)
{
    return json_pack("{sI sI sf so so}", "calls", (json_int_t)growth(span, "calls"), "round_trips",
                     (json_int_t)growth(span, "round_trips"), "device_seconds",
                     in_seconds(growth(span, "device_time")), "queue_wait_seconds",
                     distribution(member(span, "queue_wait")), "call_latency_seconds",
                     distribution(member(span, "call_latency")));
}

/* By id, since a name may have passed to a new tenant. */
static json_t *find_counters(json_t *snapshot, json_t *id)
{
    json_t *tenants = json_object_get(snapshot, "tenants");
    for (size_t i = 0; i < json_array_size(tenants); i++)
        if (json_equal(json_object_get(json_array_get(tenants, i), "id"), id))
            return json_object_get(json_array_get(tenants, i), "counters");
    return NULL;
}

static json_t *report_tenant(json_t *earlier, json_t *tenant)
{
    json_t *counters = json_object_get(tenant, "counters");
    struct span recent = {find_counters(earlier, json_object_get(tenant, "id")), counters};
    json_t *report = json_copy(json_object_get(tenant, "state"));
    if (!json_object_set_new(report, "recent", activity(recent)) &&
        !json_object_set_new(report, "total", activity((struct span){NULL, counters})))
        return report;
    json_decref(report);
    return NULL;
}

json_t *report_between(json_t *earlier, json_t *later)
{
    struct span snapshots = {earlier, later}, starts = member(snapshots, "started");
    uint64_t length = growth(snapshots, "time");
    if (!json_equal(starts.earlier, starts.later)) {
        earlier = NULL;
        length = difference(starts.later, json_object_get(later, "time"));
    }
    json_t *tenants = json_array(), *read = json_object_get(later, "tenants");
    for (size_t i = 0; i < json_array_size(read); i++)
        if (json_array_append_new(tenants, report_tenant(earlier, json_array_get(read, i))) < 0) {
            json_decref(tenants);
            return NULL;
        }
    return json_pack("{si sO sf so}", "format", REPORT_FORMAT, "device",
                     json_object_get(later, "device"), "interval_seconds",
                     in_seconds(max_u64(length, 1)), "tenants", tenants);
}
