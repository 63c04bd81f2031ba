/* A frame's orientation, capture time and damage mark. */
#include "harness/harness.h"

#include <sys/mman.h>

#include "protocol/layout.h"
#define NO_STREAM GPURING_NO_STREAM

static struct gr_header *header;

static struct gr_slot *shared_slot(uint32_t slot)
{
    enum { LOG_AND_LOST = 2 * 32 * sizeof(gr_word) }; /* of a ring with few slots */

    return (struct gr_slot *)((char *)(header + 1) + LOG_AND_LOST) + slot;
}

static void create_and_look_inside(uint32_t stages)
{
    const char *path;

    create(.slots = 1, .stages = stages);
    header = mmap(NULL, ring_status().control_size, PROT_READ | PROT_WRITE, MAP_SHARED,
                  (int)SYS(find_descriptor(getpid(), "gpuring-control", &path)), 0);
    ck_assert_ptr_ne(header, MAP_FAILED);
}

static struct gpuring_frame *reserve_image(void)
{
    OK(gpuring_desc_image(&reserve(me.producer)->desc, GPURING_YUV420P, 16, 16, 0));
    return me.frame;
}

static void add_extras(struct gpuring_frame *frame)
{
    frame->desc.image.orientation = GPURING_ROTATE_90;
    frame->capture_time_ns = 12345;
    frame->capture_clock = GPURING_CLOCK_CAMERA;
    frame->damaged = 1;
}

static void expect_extras(struct gpuring_consumer *reader, bool present)
{
    struct gpuring_frame *frame = acquire(reader);

    ck_assert_uint_eq(frame->desc.image.orientation, present ? GPURING_ROTATE_90 : 0);
    ck_assert_uint_eq(slot_info(0).desc.image.orientation, frame->desc.image.orientation);
    ck_assert_int_eq(frame->capture_time_ns, present ? 12345 : 0);
    ck_assert_uint_eq(frame->capture_clock, present ? GPURING_CLOCK_CAMERA : GPURING_CLOCK_NONE);
    ck_assert_uint_eq(frame->damaged, present);
    OK(gpuring_release(frame, NO_STREAM));
}

TEST(extras_belong_to_one_frame, ANYWHERE)
{
    create_and_look_inside(0);
    OK(try_consumer());
    OK(try_producer());
    for (int i = 0; i < 4; i++) {
        struct gpuring_frame *frame = reserve_image();
        if (i % 2 == 0)
            add_extras(frame);
        OK(gpuring_publish(frame, NO_STREAM));
        expect_extras(me.consumer, i % 2 == 0);
    }
}

TEST_EACH(a_stage_keeps_adds_or_clears_extras, ANYWHERE, 3)
{
    enum { KEEPS, ADDS, CLEARS };
    struct gpuring_consumer *stage;
    struct gpuring_frame *frame;

    create_and_look_inside(1);
    stage = consumer(.role = GPURING_STAGE);
    OK(try_consumer());
    OK(try_producer());
    frame = reserve_image();
    if (_i != ADDS)
        add_extras(frame);
    OK(gpuring_publish(frame, NO_STREAM));
    frame = acquire(stage);
    if (_i == ADDS)
        add_extras(frame);
    if (_i == CLEARS)
        frame->desc.image.orientation = frame->capture_clock = frame->damaged = 0;
    OK(gpuring_release(frame, NO_STREAM));
    expect_extras(me.consumer, _i != CLEARS);
}

/* The program never cleared them, or the control block is damaged. */
TEST_EACH(stray_reserved_bytes_are_accepted_and_mean_nothing, ANYWHERE, 2)
{
    struct gpuring_desc clean, *dirty;

    create_and_look_inside(0);
    OK(try_consumer());
    OK(try_producer());
    reserve_image();
    me.frame->desc.image.offset[2] = me.frame->desc.image.offset[1]; /* planes may overlap */
    clean = me.frame->desc;
    dirty = _i ? &shared_slot(0)->desc : &me.frame->desc;
    if (_i)
        OK(gpuring_publish(me.frame, NO_STREAM));
    dirty->reserved = 3;
    memset(dirty->image.reserved, 3, sizeof dirty->image.reserved);
    if (!_i)
        OK(gpuring_publish(me.frame, NO_STREAM));
    ck_assert_mem_eq(&acquire(me.consumer)->desc, &clean, sizeof clean);
    OK(gpuring_release(me.frame, NO_STREAM));
}

TEST(a_damaged_description_arrives_as_bytes, ANYWHERE)
{
    create_and_look_inside(0);
    OK(try_consumer());
    OK(try_producer());
    OK(gpuring_publish(reserve_image(), NO_STREAM));
    shared_slot(0)->desc.content = 77;
    ck_assert_uint_eq(acquire(me.consumer)->desc.content, GPURING_BYTES);
    OK(gpuring_release(me.frame, NO_STREAM));
}
