/* A circular doubly linked list, embedded in the caller's objects. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

struct list {
    struct list *previous, *next;
};

/* The object that has this node at this offset, or NULL at the end of the list. */
static inline void *list_object(const struct list *list, struct list *node, size_t offset)
{
    return node == list ? NULL : (char *)node - offset;
}

/* Visits objects whose node is called "link". The loop's body must not remove any. */
/* NOLINTBEGIN(bugprone-macro-parentheses): declares a variable */
#define FOR_EACH(type, item, list)                                                 \
    for (type *item = list_object(list, (list)->next, offsetof(type, link)); item; \
         item = list_object(list, item->link.next, offsetof(type, link)))
/* NOLINTEND(bugprone-macro-parentheses) */

/* Makes an empty list, or a node that is in none. */
static inline void list_init(struct list *list)
{
    list->previous = list->next = list;
}

static inline bool list_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_append(struct list *list, struct list *node)
{
    *node = (struct list){list->previous, list};
    list->previous->next = node;
    list->previous = node;
}

/* Harmless on a node that is in no list. */
static inline void list_remove(struct list *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    list_init(node);
}

/* Takes out the first node, or returns NULL. */
static inline struct list *list_pop(struct list *list)
{
    struct list *first = list->next;
    if (first == list)
        return NULL;
    list->next = first->next;
    first->next->previous = list;
    list_init(first);
    return first;
}
