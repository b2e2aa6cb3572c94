#include "guest/cudnn/graph_node.h"

#include <stdlib.h>

#include "forwarders.h"

struct node *node_new(int kind)
{
    struct node *node = malloc(sizeof *node);
    if (node)
        *node = (struct node){.references = 1, .kind = kind};
    return node;
}

struct node *node_share(struct node *node)
{
    node->references++;
    return node;
}

/* Gives the next. */
static struct values *values_free(struct values *values)
{
    struct values *next = values->next;
    for (int64_t i = 0; values->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < values->count; i++)
        node_release((struct node *)values->words[i]);
    free(values);
    return next;
}

void node_release(struct node *node)
{
    if (!node || --node->references)
        return;
    if (node->plan)
        forward_dnn_plan_destroy(node->plan->remote);
    free(node->plan);
    while (node->attributes)
        node->attributes = values_free(node->attributes);
    free(node);
}

bool node_set(struct node *node, int name, int type, int64_t count, const int64_t *words)
{
    struct values *values = node ? malloc(sizeof *values + count * sizeof *words) : NULL;
    if (!values)
        return false;
    *values = (struct values){NULL, name, type, dnn_attribute_find(name, type)->use == DNN_ANSWERED,
                              count};
    for (int64_t i = 0; i < count; i++) {
        values->words[i] = words[i];
        if (type == CUDNN_TYPE_HANDLE)
            node->handle = (cudnnHandle_t)words[i];
        if (type != CUDNN_TYPE_BACKEND_DESCRIPTOR)
            continue;
        const struct node *part = node_share((struct node *)words[i]);
        if (!node->handle)
            node->handle = part->handle;
    }
    struct values **link = &node->attributes;
    while (*link && (*link)->name != name)
        link = &(*link)->next;
    if (*link)
        values->next = values_free(*link);
    *link = values;
    return true;
}

const struct values *node_get(const struct node *node, int name)
{
    const struct values *values = node->attributes;
    while (values && values->name != name)
        values = values->next;
    return values;
}
