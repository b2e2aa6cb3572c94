#include "guest/cudnn/graph_recipe.h"

#include "base/buffer.h"
#include "guest/cudnn/library.h"

struct listing {
    const struct node *nodes[DNN_MOST_DESCRIPTORS];
    int64_t count;
};

/* The count, if it is not there. */
static int64_t place_of(const struct listing *listing, const struct node *node)
{
    int64_t place = 0;
    while (place < listing->count && listing->nodes[place] != node)
        place++;
    return place;
}

/* After its parts. False if there are too many. */
static bool list(struct listing *listing, const struct node *node)
{
    if (place_of(listing, node) < listing->count)
        return true;
    for (const struct values *each = node->attributes; each; each = each->next)
        for (int64_t i = 0; i < each->count; i++)
            if (each->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && !each->is_answer &&
                !list(listing, (const struct node *)each->words[i]))
                return false;
    if (listing->count == DNN_MOST_DESCRIPTORS)
        return false;
    listing->nodes[listing->count++] = node;
    return true;
}

static bool put(struct buffer *bytes, int64_t word)
{
    return buffer_append(bytes, &word, sizeof word);
}

static bool put_values(struct buffer *bytes, const struct listing *listing,
                       const struct values *values)
{
    bool fits = put(bytes, values->name) && put(bytes, values->type) && put(bytes, values->count);
    for (int64_t i = 0; i < values->count && fits; i++) {
        int64_t word = values->type == CUDNN_TYPE_HANDLE ? 0 : values->words[i];
        if (values->type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
            word = place_of(listing, (const struct node *)word);
        fits = put(bytes, word);
    }
    return fits;
}

static bool put_node(struct buffer *bytes, const struct listing *listing, const struct node *node)
{
    int64_t count = 0;
    for (const struct values *each = node->attributes; each; each = each->next)
        count += !each->is_answer;
    bool fits = put(bytes, node->kind) && put(bytes, count);
    for (const struct values *each = node->attributes; each && fits; each = each->next)
        fits = each->is_answer || put_values(bytes, listing, each);
    return fits;
}

cudnnStatus_t recipe_write(struct recipe *recipe, const struct node *node)
{
    struct listing listing;
    listing.count = 0;
    *recipe = (struct recipe){0};
    if (!list(&listing, node))
        return dnn_unsupported("A cuDNN graph of more than 2,048 descriptors");
    struct buffer bytes = {0};
    bool fits = true;
    for (int64_t i = 0; i < listing.count && fits; i++)
        fits = put_node(&bytes, &listing, listing.nodes[i]);
    *recipe = (struct recipe){(int64_t *)bytes.data, bytes.size / sizeof(int64_t)};
    return fits ? CUDNN_STATUS_SUCCESS : NO_MEMORY;
}
