#include "scenarios/trial.h"

#include "runner/cpu.h"

#include <string.h>

/* A sleep overshoots, so the producer spins for this long before a frame is due. */
#define PACE_SPIN_NS (300 * MICROSECOND)
#define LEAD_IN_NS (2 * MILLISECOND)

/* Gives the time spent spinning, which is no method's cost. */
static uint64_t pace(uint64_t due_ns)
{
    if (kit_now_ns() + PACE_SPIN_NS < due_ns)
        kit_sleep_until(due_ns - PACE_SPIN_NS);
    uint64_t from = kit_now_ns(), now = from;

    while (now < due_ns)
        now = kit_now_ns();
    return now - from;
}

static uint64_t key_of(const struct workload *load, uint64_t frame)
{
    return pattern_key(load->upload ? frame % CAMERA_FRAMES : frame);
}

/* The same for every method. */
static uint64_t random_up_to(uint64_t most, uint64_t frame)
{
    uint64_t mixed = pattern_key(frame);

    mixed = (mixed ^ mixed >> 32) * PATTERN_STEP;
    return (mixed >> 32) % (most + 1);
}

unsigned trial_workers(const struct method *method, const struct workload *load)
{
    return method->one_process ? 1 : 1 + load->consumers + load->stages;
}

uint64_t trial_due_ns(const struct workload *load, uint64_t frame)
{
    return shared->trial.start_ns + frame * load->period_ns +
           random_up_to(load->lateness_ns, frame);
}

static void produce(const struct method *method, struct link *link, uint64_t frame)
{
    const struct workload *load = link->load;
    struct measurements *measured = &shared->measured[PRODUCER];
    uint64_t *data = method->reserve(link, frame);

    if (load->upload) {
        CU(cuMemcpyHtoDAsync, cuda_address(data), worker_camera_frame(frame), load->size,
           self.stream);
    } else if (on_device()) {
        worker_launch(self.produce,
                      (struct kernel_arguments){
                          .data = data,
                          .size = load->size,
                          .key = key_of(load, frame),
                          .duration_ns = load->kernel_ns + random_up_to(load->jitter_ns, frame),
                          .stamp = &self.produced[frame],
                      });
    } else {
        pattern_fill(data, load->size, key_of(load, frame));
        /* No partner: it keeps the payload's buffered stores out of the gap. */
        atomic_thread_fence(memory_order_seq_cst);
    }
    uint64_t written = kit_now_ns();

    method->publish(link, frame);
    measured->call_ns[frame] = kit_now_ns() - written;
    measured->stamps[frame].end_ns = written;
}

static void consume(const struct method *method, struct link *link, uint64_t frame)
{
    const struct workload *load = link->load;
    struct measurements *measured = &shared->measured[FIRST_CONSUMER + link->consumer];
    struct stamp *stamp = &measured->stamps[frame];
    uint64_t *data = method->acquire(link, frame);
    uint64_t acquired = kit_now_ns();

    if (link_is_stage(link) || method->launches) {
        /* It only gives the frame back. */
    } else if (on_device()) {
        struct counter *checked = load->period_ns ? &self.counters->checked[link->consumer] : NULL;

        worker_launch(self.consume, (struct kernel_arguments){
                                        .data = data,
                                        .size = load->size,
                                        .key = key_of(load, frame),
                                        .stamp = &self.consumed[frame],
                                        .signal = (uint64_t *)checked,
                                        .value = frame + 1,
                                    });
    } else {
        stamp->start_ns = acquired;
        stamp->wrong_words = pattern_wrong_words(data, load->size, key_of(load, frame));
    }
    stamp->end_ns = kit_now_ns();
    method->release(link, frame);
    measured->call_ns[frame] = kit_now_ns() - stamp->end_ns;
    measured->launch_ns[frame] = stamp->end_ns - acquired;
}

static void stream(const struct method *method, struct link *link, struct measurements *measured)
{
    const struct workload *load = link->load;
    uint64_t cpu_from = 0, wall_from = 0, paced = 0;

    for (uint64_t frame = 0; frame < load->warm_up + load->frames; frame++) {
        fail_if_stopping();
        if (frame == load->warm_up) {
            cpu_from = cpu_time_ns();
            wall_from = kit_now_ns();
            paced = 0;
        }
        if (link->producing && load->period_ns)
            paced += pace(trial_due_ns(load, frame));
        if (link->producing)
            produce(method, link, frame);
        if (!link->producing || method->one_process)
            consume(method, link, frame);
    }
    uint64_t cpu = cpu_time_ns() - cpu_from;

    measured->cpu_ns = cpu > paced ? cpu - paced : 0;
    measured->wall_ns = kit_now_ns() - wall_from;
    measured->drops = link->drops;
}

static void fetch_stamps(unsigned worker, const struct stamp *stamps, size_t frames)
{
    CU(cuMemcpyDtoHAsync, shared->measured[worker].stamps, cuda_address(stamps),
       frames * sizeof(*stamps), self.stream);
    worker_sync();
}

void trial_job(void)
{
    /* Copies, so that the loop reads no shared line that another this_worker writes. */
    const struct method *method = shared->trial.method;
    const struct workload load = shared->trial.load;
    struct link link = {.load = &load, .producing = this_worker == PRODUCER};
    struct measurements *measured = &shared->measured[this_worker];
    unsigned parties = trial_workers(method, &load);
    size_t frames = load.warm_up + load.frames;

    link.consumer = link.producing ? 0 : this_worker - FIRST_CONSUMER;
    worker_open();
    memset(measured->call_ns, 0, frames * sizeof(*measured->call_ns));
    memset(measured->launch_ns, 0, frames * sizeof(*measured->launch_ns));
    memset(measured->stamps, 0, frames * sizeof(*measured->stamps));
    if (on_device()) {
        CU(cuMemsetD8Async, cuda_address(self.produced), 0, frames * sizeof(struct stamp),
           self.stream);
        CU(cuMemsetD8Async, cuda_address(self.consumed), 0, frames * sizeof(struct stamp),
           self.stream);
        worker_sync();
    }
    if (link.producing && load.upload)
        worker_camera_frame(0);

    if (link.producing)
        method->open(&link);
    barrier(parties);
    if (!link.producing)
        method->open(&link);
    cpu_pin(this_worker);
    barrier(parties);
    if (link.producing)
        shared->trial.start_ns = kit_now_ns() + LEAD_IN_NS + load.period_ns;
    barrier(parties);

    stream(method, &link, measured);
    worker_sync();
    barrier(parties); /* nobody disturbs the GPU while another's last frames run */

    if (on_device() && link.producing)
        fetch_stamps(PRODUCER, self.produced, frames);
    if (on_device() && (!link.producing || method->one_process))
        fetch_stamps(FIRST_CONSUMER + link.consumer, self.consumed, frames);
    cpu_unpin();
    if (!link.producing)
        method->close(&link);
    barrier(parties);
    if (link.producing)
        method->close(&link);
}
