/* The usual ways: semaphores for the CPUs, and IPC events or synchronising for the GPU. */
#include "methods/method.h"

/* == stream-sync: each side waits for its stream, then posts == */

static void *reserve_by_semaphore(struct link *link, uint64_t frame)
{
    if (frame >= link->load->slots)
        for (unsigned i = 0; i < link->load->consumers; i++)
            semaphore_wait(&shared->trial.emptied[i]);
    return link_slot(link, frame);
}

static void sync_and_wake(struct link *link, uint64_t frame)
{
    (void)frame;
    worker_sync();
    wake_consumers(link);
}

static void *acquire_by_semaphore(struct link *link, uint64_t frame)
{
    semaphore_wait(&shared->trial.filled[link->consumer]);
    return link_slot(link, frame);
}

static void sync_and_return(struct link *link, uint64_t frame)
{
    (void)frame;
    worker_sync();
    sem_post(&shared->trial.emptied[link->consumer]);
}

const struct method stream_sync = {
    .name = "stream-sync",
    .open = link_map_slots,
    .close = link_unmap_slots,
    .reserve = reserve_by_semaphore,
    .publish = sync_and_wake,
    .acquire = acquire_by_semaphore,
    .release = sync_and_return,
};

/* == ipc-event: CUDA IPC memory, and an IPC event for each worker and slot == */

static cu_event events[1 + MAX_CONSUMERS][MAX_SLOTS];

static bool uses_events_of(const struct link *link, unsigned worker)
{
    return link->producing || worker == PRODUCER || worker == FIRST_CONSUMER + link->consumer;
}

static void open_ipc(struct link *link)
{
    struct trial *trial = &shared->trial;
    cu_pointer memory;

    link->stride = link->load->size;
    if (link->producing) {
        memory = cuda_address(worker_alloc(link->load->slots * link->stride));
        CU(cuIpcGetMemHandle, &trial->memory, memory);
    } else {
        CU(cuIpcOpenMemHandle, &memory, trial->memory, CU_LAZY_PEER_ACCESS);
    }
    link->slots = cuda_pointer(memory);
    for (unsigned worker = 0; worker <= link->load->consumers; worker++) {
        for (unsigned slot = 0; slot < link->load->slots && uses_events_of(link, worker); slot++) {
            cu_event *event = &events[worker][slot];

            if (link->producing) {
                CU(cuEventCreate, event, CU_INTERPROCESS | CU_NO_TIMING);
                CU(cuIpcGetEventHandle, &trial->events[worker][slot], *event);
            } else {
                CU(cuIpcOpenEventHandle, event, trial->events[worker][slot]);
            }
        }
    }
}

static void close_ipc(struct link *link)
{
    for (unsigned worker = 0; worker <= link->load->consumers; worker++)
        for (unsigned slot = 0; slot < link->load->slots && uses_events_of(link, worker); slot++)
            CU(cuEventDestroy, events[worker][slot]);
    if (link->producing)
        worker_free(link->slots);
    else
        CU(cuIpcCloseMemHandle, cuda_address(link->slots));
}

static cu_event event_of(const struct link *link, unsigned worker, uint64_t frame)
{
    return events[worker][frame % link->load->slots];
}

static void *reserve_by_event(struct link *link, uint64_t frame)
{
    void *slot = reserve_by_semaphore(link, frame);

    if (frame >= link->load->slots)
        for (unsigned i = 0; i < link->load->consumers; i++)
            CU(cuStreamWaitEvent, self.stream, event_of(link, FIRST_CONSUMER + i, frame), 0);
    return slot;
}

static void record_and_wake(struct link *link, uint64_t frame)
{
    CU(cuEventRecord, event_of(link, PRODUCER, frame), self.stream);
    wake_consumers(link);
}

static void *acquire_by_event(struct link *link, uint64_t frame)
{
    void *slot = acquire_by_semaphore(link, frame);

    CU(cuStreamWaitEvent, self.stream, event_of(link, PRODUCER, frame), 0);
    return slot;
}

static void record_and_return(struct link *link, uint64_t frame)
{
    CU(cuEventRecord, event_of(link, FIRST_CONSUMER + link->consumer, frame), self.stream);
    sem_post(&shared->trial.emptied[link->consumer]);
}

const struct method ipc_event = {
    .name = "ipc-event",
    .open = open_ipc,
    .close = close_ipc,
    .reserve = reserve_by_event,
    .publish = record_and_wake,
    .acquire = acquire_by_event,
    .release = record_and_return,
};
