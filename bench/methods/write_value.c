/* Rivals made of bare stream memory operations on shared counters, with no bookkeeping. */
#include "methods/method.h"

static void write_published(struct link *link, uint64_t frame)
{
    (void)link;
    CU(cuStreamWriteValue64, self.stream, cuda_address(&self.counters->published), frame + 1, 0);
}

static void write_released(struct link *link, uint64_t frame)
{
    CU(cuStreamWriteValue64, self.stream, cuda_address(&self.counters->released[link->consumer]),
       frame + 1, 0);
}

static void *queue_wait(struct link *link, uint64_t frame)
{
    CU(cuStreamWaitValue64, self.stream, cuda_address(&self.counters->published), frame + 1,
       CU_WAIT_AT_LEAST);
    return link_slot(link, frame);
}

/* == floor: the consumer's work is queued before the frame is made, so no CPU is on the path == */

static void *acquire_ahead(struct link *link, uint64_t frame)
{
    const struct workload *load = link->load;

    if (load->period_ns)
        kit_sleep_until(shared->trial.start_ns + frame * load->period_ns - load->period_ns);
    else if (frame >= load->slots)
        spin_for(&shared->trial.counters.released[link->consumer], frame - load->slots + 1);
    return queue_wait(link, frame);
}

const struct method value_floor = {
    .name = "floor",
    .open = link_map_slots,
    .close = link_unmap_slots,
    .reserve = reserve_by_counter,
    .publish = write_published,
    .acquire = acquire_ahead,
    .release = write_released,
};

/* == write-value: the consumer's CPU spins on the counter, then launches == */

static void *acquire_spinning(struct link *link, uint64_t frame)
{
    spin_for(&shared->trial.counters.published, frame + 1);
    return link_slot(link, frame);
}

const struct method write_value = {
    .name = "write-value",
    .open = link_map_slots,
    .close = link_unmap_slots,
    .reserve = reserve_by_counter,
    .publish = write_published,
    .acquire = acquire_spinning,
    .release = write_released,
};

/* == write-wake: a semaphore wakes the consumer at once, and it queues the wait == */

static void write_and_wake(struct link *link, uint64_t frame)
{
    write_published(link, frame);
    wake_consumers(link);
}

static void *acquire_woken(struct link *link, uint64_t frame)
{
    semaphore_wait(&shared->trial.filled[link->consumer]);
    return queue_wait(link, frame);
}

const struct method write_wake = {
    .name = "write-wake",
    .open = link_map_slots,
    .close = link_unmap_slots,
    .reserve = reserve_by_counter,
    .publish = write_and_wake,
    .acquire = acquire_woken,
    .release = write_released,
};

/* == same-calls: the driver calls and wake-up of gpuring's default mode, and nothing else == */

static void check_context_and_stream(void)
{
    cu_context context;
    unsigned capturing;

    CU(cuCtxGetCurrent, &context);
    CU(cuStreamIsCapturing, self.stream, &capturing);
}

static void check_and_publish(struct link *link, uint64_t frame)
{
    check_context_and_stream();
    write_and_wake(link, frame);
}

static void *wake_and_spin(struct link *link, uint64_t frame)
{
    semaphore_wait(&shared->trial.filled[link->consumer]);
    return acquire_spinning(link, frame);
}

static void check_and_release(struct link *link, uint64_t frame)
{
    check_context_and_stream();
    write_released(link, frame);
}

const struct method same_calls = {
    .name = "same-calls",
    .open = link_map_slots,
    .close = link_unmap_slots,
    .reserve = reserve_by_counter,
    .publish = check_and_publish,
    .acquire = wake_and_spin,
    .release = check_and_release,
};

/* == host-copy: down to shared pinned memory and up again, ordered as the floor is == */

static void *private_frame;

static void open_staging(struct link *link)
{
    void *mapped;

    link->slots = shared->staging;
    link->stride = link->load->size;
    must_kit(kit_register(self.kit, link->slots, link->load->slots * link->stride, &mapped));
    private_frame = worker_alloc(link->load->size);
}

static void close_staging(struct link *link)
{
    worker_free(private_frame);
    kit_unregister(self.kit, link->slots);
}

static void *reserve_private(struct link *link, uint64_t frame)
{
    reserve_by_counter(link, frame);
    return private_frame;
}

static void download(struct link *link, uint64_t frame)
{
    CU(cuMemcpyDtoHAsync, link_slot(link, frame), cuda_address(private_frame), link->load->size,
       self.stream);
    write_published(link, frame);
}

static void *upload(struct link *link, uint64_t frame)
{
    void *staged = acquire_ahead(link, frame);

    CU(cuMemcpyHtoDAsync, cuda_address(private_frame), staged, link->load->size, self.stream);
    return private_frame;
}

const struct method host_copy = {
    .name = "host-copy",
    .copies = true,
    .open = open_staging,
    .close = close_staging,
    .reserve = reserve_private,
    .publish = download,
    .acquire = upload,
    .release = write_released,
};

/* == one-process: both sides' work on one stream, which needs no hand-off == */

const struct method one_process = {
    .name = "one-process",
    .one_process = true,
    .open = link_map_slots,
    .close = link_unmap_slots,
    .reserve = link_slot,
    .publish = no_step,
    .acquire = link_slot,
    .release = no_step,
};
