/* What only the host's library can say of a node. Each question but a plan's goes there once. */
#pragma once

#include "guest/cudnn/graph_node.h"

/* Gives the library's verdict. Heuristics then have their results, and a plan is in the worker. */
cudnnStatus_t node_submit(struct node *node);

/* Asks for an attribute that the node does not hold, and sets it in another node. */
cudnnStatus_t node_ask(const struct node *node, int name, struct node *answers);
