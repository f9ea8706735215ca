// An intrusive doubly linked list. A zeroed list is empty.
#pragma once

#include "base/memory.h"

struct link {
    struct link *previous, *next;
};

struct list {
    struct link *first, *last;
    size_t count;
};

// The item that holds a link, or NULL for a NULL link.
#define LIST_ITEM(link, type, member) ((type *)list_item((link), offsetof(type, member)))
#define LIST_HEAD_ITEM(list, type, member) LIST_ITEM((list)->first, type, member)

// Declares `item` as each item in turn. The body may remove or free that item, but no other.
#define LIST_EACH(item, list, type, member)                                                                  \
    for (__typeof__(type) *(item) = LIST_HEAD_ITEM(list, type, member), *item##_next = NULL;                 \
         (item) && (item##_next = LIST_ITEM((item)->member.next, type, member), true); (item) = item##_next)

static inline void *list_item(struct link *link, size_t offset)
{
    return link ? (char *)link - offset : NULL;
}

// Whether a link that is in this list or in none is in this one.
static inline bool list_holds(const struct list *list, const struct link *link)
{
    return link->previous || list->first == link;
}

static inline void list_append(struct list *list, struct link *link)
{
    *link = (struct link){.previous = list->last};
    *(list->last ? &list->last->next : &list->first) = link;
    list->last = link;
    list->count++;
}

// Does nothing if the link is in no list.
static inline void list_remove(struct list *list, struct link *link)
{
    if (!list_holds(list, link))
        return;
    *(link->previous ? &link->previous->next : &list->first) = link->next;
    *(link->next ? &link->next->previous : &list->last) = link->previous;
    *link = (struct link){0};
    list->count--;
}
