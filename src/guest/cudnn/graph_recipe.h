/* Writes a node, and all that it names, in the form in which they travel. */
#pragma once

#include "guest/cudnn/graph_node.h"

struct recipe {
    int64_t *words;
    size_t length;
};

/* The caller frees the words, whatever this returns. */
cudnnStatus_t recipe_write(struct recipe *recipe, const struct node *node);
