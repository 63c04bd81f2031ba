/* The GPU's side of delivery.h. make-ptx compiles it into delivery.ptx. */
#include "drive/delivery.h"

#define DEVICE __attribute__((device, always_inline)) static inline

/* The driver supplies this. */
extern "C" __attribute__((device)) void cudaGraphSetConditional(unsigned long long, unsigned);

typedef uint32_t sixteen_bytes __attribute__((vector_size(16)));

struct role {
    uint32_t rank; /* among the run's blocks, by arrival */
    uint32_t pick;
};

/* The first block of a run reads host memory for them all: 132 readers would take 125 us. It is
 * running already, so the others may spin. */
DEVICE void lead(const gr_delivery &delivery, uint64_t run)
{
    auto *orders = (volatile gr_orders *)delivery.orders;
    auto *trigger = (const volatile uint64_t *)delivery.trigger;
    uint32_t pick = GR_UNDECIDED;

    while (pick == GR_UNDECIDED)
        pick = gr_delivery_pick(orders->order[run % GR_ORDERS], trigger ? *trigger : 0);
    pick = pick <= delivery.slot_count ? pick : GR_NO_FRAME;
    ((volatile gr_delivery_state *)delivery.state)->report = GR_TRIGGER(run + 1, pick);
    orders->report = GR_TRIGGER(run + 1, pick);
    if (pick && delivery.cell)
        *(uint64_t *)delivery.cell = delivery.slots + (pick - 1) * delivery.slot_stride;
    if (delivery.has_condition)
        cudaGraphSetConditional(delivery.condition, pick != GR_NO_FRAME);
}

/* The leader copies nothing, since it has that much else to do. */
DEVICE role learn_role(const gr_delivery &delivery)
{
    uint64_t arrival = __nvvm_atom_add_gen_ll((long long *)delivery.state, 1);
    uint32_t blocks = __nvvm_read_ptx_sreg_nctaid_x();
    uint64_t run = arrival / blocks, report;
    auto rank = (uint32_t)(arrival - run * blocks);

    if (rank == 0) {
        lead(delivery, run);
        return {0, GR_NO_FRAME};
    }
    do
        report = ((volatile gr_delivery_state *)delivery.state)->report;
    while (GR_TICKET_OF(report) != run + 1);
    return {rank, GR_PICK_OF(report)};
}

/* Each thread has several loads in flight. */
template <typename Unit, bool IS_ONE_ROW = false>
DEVICE void copy(const gr_stretch &stretch, uint64_t frame, uint64_t buffer, uint32_t rank)
{
    constexpr int DEPTH = 4;
    const Unit *from = (const Unit *)frame + stretch.from;
    Unit *to = (Unit *)buffer + stretch.to;
    uint64_t threads = (__nvvm_read_ptx_sreg_nctaid_x() - 1) * GR_DELIVERY_THREADS;
    uint64_t first = (rank - 1) * GR_DELIVERY_THREADS + __nvvm_read_ptx_sreg_tid_x();

#pragma nounroll
    for (uint64_t end = stretch.length * stretch.rows; first < end; first += DEPTH * threads) {
        Unit units[DEPTH];
        uint64_t places[DEPTH];
        for (int i = 0; i < DEPTH; i++) {
            uint64_t at = first + i * threads < end ? first + i * threads : first;
            uint64_t row = IS_ONE_ROW || stretch.rows == 1 ? 0 : at / stretch.length;
            at -= row * stretch.length;
            units[i] = from[row * stretch.from_pitch + at];
            places[i] = row * stretch.to_pitch + at;
        }
        for (int i = 0; i < DEPTH; i++)
            if (first + i * threads < end)
                to[places[i]] = units[i];
    }
}

extern "C" __attribute__((global, launch_bounds(GR_DELIVERY_THREADS))) void
gpuring_deliver(const gr_delivery delivery)
{
    __attribute__((shared)) role own;

    if (__nvvm_read_ptx_sreg_tid_x() == 0)
        own = learn_role(delivery);
    __nvvm_bar_sync(0);
    if (own.pick == GR_NO_FRAME)
        return;
    uint64_t frame = delivery.slots + (own.pick - 1) * delivery.slot_stride;
    /* The GPU's caches are cold, so the usual frame has short code of its own: 1 us less. */
    const gr_stretch &only = delivery.stretches[0];
    if (delivery.stretch_count == 1 && only.rows == 1 && only.unit == sizeof(sixteen_bytes))
        return copy<sixteen_bytes, true>(only, frame, delivery.buffer, own.rank);
#pragma nounroll
    for (uint32_t i = 0; i < delivery.stretch_count; i++) {
        const gr_stretch stretch = delivery.stretches[i];
        if (stretch.unit == sizeof(sixteen_bytes))
            copy<sixteen_bytes>(stretch, frame, delivery.buffer, own.rank);
        else if (stretch.unit == sizeof(uint32_t))
            copy<uint32_t>(stretch, frame, delivery.buffer, own.rank);
        else
            copy<uint8_t>(stretch, frame, delivery.buffer, own.rank);
    }
}
