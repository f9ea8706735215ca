// The part of store/nodes.h that is for any store.
#include "store/backend.h"

struct node_state store_node(const struct store *store)
{
    struct membership *member = store_membership(store);
    return member ? membership_state(member) : (struct node_state){.available = true, .nodes = 1};
}

void store_follow(struct store *store, enum record_kind kind, record_notice *notice, void *context)
{
    struct membership *member = store_membership(store);
    if (member)
        membership_follow(member, kind, notice, context);
}

void store_spread(struct store *store, void (*done)(void *context), void *context)
{
    struct membership *member = store_membership(store);
    if (member)
        membership_spread(member, done, context);
    else
        done(context);
}

void lease_batch_cleanup(struct lease_batch *batch)
{
    VECTOR_FREE(&batch->releases);
    VECTOR_FREE(&batch->claims);
    *batch = (struct lease_batch){0};
}
