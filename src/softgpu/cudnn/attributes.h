/*
 * The backend API's descriptors, each a list of attributes. One that is finalised never changes, so
 * those that name it share it, by counted references.
 */
#pragma once

#include <stdatomic.h>

#include "softgpu/cudnn/api.h"

struct attribute {
    struct attribute *next;
    cudnnBackendAttributeName_t name;
    cudnnBackendAttributeType_t type;
    int64_t count;
    union attribute_value {
        int64_t integer; /* also an enum, a truth or an address */
        float single;
        double real;
        struct backend *descriptor;
    } values[];
};

struct backend {
    cudnnBackendDescriptorType_t type;
    bool is_finalised;
    atomic_uint references;
    struct attribute *attributes;
};

/* An attribute that was never set has a count of 0. */
const struct attribute *attribute_find(const struct backend *descriptor,
                                       cudnnBackendAttributeName_t name);

/* An attribute's first value. If it has none, these give 0, the fallback and NULL. */
int64_t attribute_integer(const struct backend *descriptor, cudnnBackendAttributeName_t name);
double attribute_real(const struct backend *descriptor, cudnnBackendAttributeName_t name,
                      double fallback);
struct backend *attribute_descriptor(const struct backend *descriptor,
                                     cudnnBackendAttributeName_t name);

/* Copies an attribute's integers. False unless it has just so many. */
bool attribute_integers(const struct backend *descriptor, cudnnBackendAttributeName_t name,
                        int64_t count, int64_t *to);

/* Whether it has every attribute that its type cannot do without. */
bool attributes_are_complete(const struct backend *descriptor);

/* Gives a descriptor what another of its type has, and finalises it. */
cudnnStatus_t attributes_copy(struct backend *to, const struct backend *from);

/* Gives the values as cudnnBackendGetAttribute does. The count and the array may be NULL. */
cudnnStatus_t attribute_report(const struct attribute *attribute, cudnnBackendAttributeType_t type,
                               int64_t room, int64_t *count, void *array);
