#include "methods/method.h"

#include <sched.h>

void *link_slot(struct link *link, uint64_t frame)
{
    return link->slots + frame % link->load->slots * link->stride;
}

void no_step(struct link *link, uint64_t frame)
{
    (void)link, (void)frame;
}

void link_map_slots(struct link *link)
{
    struct gpuring_memory memory = {.struct_size = sizeof(memory)};

    link->ring = link->producing ? ring_create() : ring_open(0);
    if (link->producing)
        gpuring_producer_free(join_producer(link->ring)); /* maps it writable */
    must_ring(gpuring_get_memory(link->ring, &memory));
    link->slots = link->producing ? memory.writable_base : (void *)memory.base;
    link->stride = memory.slot_stride;
}

void link_unmap_slots(struct link *link)
{
    gpuring_close(link->ring);
}

void spin_once(unsigned *turns)
{
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
    /* Rare enough to miss a paced frame's arrival, yet lets a peer on the same CPU run. */
    if (++*turns % 32768 == 0) {
        fail_if_stopping();
        sched_yield();
    }
}

void spin_for(struct counter *counter, uint64_t value)
{
    unsigned turns = 0;

    /* Pairs with a stream's write, or with the release stores in host.c. */
    while (atomic_load_explicit(&counter->value, memory_order_acquire) < value)
        spin_once(&turns);
}

void *reserve_by_counter(struct link *link, uint64_t frame)
{
    if (frame >= link->load->slots)
        for (unsigned i = 0; i < link->load->consumers; i++)
            spin_for(&shared->trial.counters.released[i], frame - link->load->slots + 1);
    return link_slot(link, frame);
}

void semaphore_wait(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        fail_if_stopping();
}

void wake_consumers(struct link *link)
{
    for (unsigned i = 0; i < link->load->consumers; i++)
        sem_post(&shared->trial.filled[i]);
}
