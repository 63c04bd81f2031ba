/* How a frame reaches a driven graph, and which frames are refused. */
#include "harness/driving.h"

#define SIDE 64

static void begin(void)
{
    create(.slot_size = 2 * FRAME_SIZE);
    OK(try_consumer());
    OK(try_producer());
}

static void send_desc(const struct gpuring_desc *desc)
{
    reserve(me.producer)->desc = *desc;
    publish(me.frame);
}

static struct gpuring_desc image(uint32_t format, uint32_t width, uint32_t height, uint32_t align)
{
    struct gpuring_desc desc;

    OK(gpuring_desc_image(&desc, format, width, height, align));
    return desc;
}

static struct gpuring_desc tensor(uint32_t dtype, uint32_t bits, int64_t a, int64_t b, int64_t c)
{
    struct gpuring_desc desc;

    OK(gpuring_desc_tensor(&desc, dtype, bits, 3, (int64_t[]){a, b, c}));
    return desc;
}

static void download(void *target, const void *source, size_t size)
{
    compare_runs();
    OK(gpuring_buffer_copy(me.ring, target, source, size, GPURING_NO_STREAM));
}

/* Between them, these take each width of load, and an odd end. */
static const struct {
    uint32_t format, width, height, align;
} pictures[] = {{GPURING_NV12, 64, 48, 256},
                {GPURING_RGBA, 33, 20, 256},
                {GPURING_YUV420P, 37, 21, 64},
                {GPURING_RGB24, 77, 77, 0}};

TEST_EACH(the_buffer_gets_what_a_copy_gives, NEEDS_CUDA, COUNT(pictures))
{
    static char found[FRAME_SIZE], wanted[FRAME_SIZE];
    struct gpuring_desc packed =
        image(pictures[_i].format, pictures[_i].width, pictures[_i].height, 0);
    size_t size = gpuring_desc_size(&packed);

    begin();
    OK(try_drive(.size = size));
    for (int i = 0; i < 3; i++) {
        struct gpuring_desc padded = image(pictures[_i].format, pictures[_i].width,
                                           pictures[_i].height, i == 1 ? 0 : pictures[_i].align);
        send_desc(&padded);
        OK(try_driven(PATIENCE));
        download(found, driven.buffer, size);
        OK(gpuring_copy_out(me.frame, wanted, size, NULL, GPURING_NO_STREAM));
        ck_assert_mem_eq(found, wanted, size);
        release(me.frame);
    }
    end_drive();
}

TEST(the_cell_gets_the_address_of_each_frame, NEEDS_CUDA)
{
    const void *found;

    begin();
    OK(try_drive());
    OK(try_drive(.cell = driven.buffer));
    for (int i = 0; i < 25; i++) {
        send_size(me.producer, 1000 + i % 3);
        OK(try_driven(PATIENCE));
        download(&found, driven.buffer, sizeof found);
        ck_assert_ptr_eq(found, me.frame->data);
        release(me.frame);
    }
    end_drive();
}

TEST(a_cell_never_points_at_fewer_bytes_than_the_graph_reads, NEEDS_CUDA)
{
    struct gpuring_desc picture = image(GPURING_RGB24, 40, 30, 0);

    begin();
    OK(try_drive());
    OK(try_drive(.cell = driven.buffer));
    send_desc(&picture);
    send_size(me.producer, 3600);
    send_size(me.producer, 10);
    for (int i = 0; i < 2; i++) {
        OK(try_driven(PATIENCE));
        release(me.frame);
    }
    FAILS(try_driven(PATIENCE), -EINVAL, "10 bytes", "40x30");
    end_drive();
}

TEST(the_converter_takes_images_of_any_kind, NEEDS_CUDA)
{
    static char found[3 * SIDE * SIDE], wanted[sizeof found];
    struct gpuring_converter *converter;
    struct gpuring_batch *batch;

    begin();
    OK(gpuring_converter_new(
        &SIZED(gpuring_converter_options, .height = SIDE, .width = SIDE, .element = GPURING_UINT8),
        &converter));
    FAILS(try_drive(.converter = converter), -EINVAL, "12288");
    OK(try_drive(.converter = converter, .size = sizeof found));
    for (int i = 0; i < 2 * COUNT(pictures); i++) {
        int which = i / 2;
        struct gpuring_desc desc = image(pictures[which].format, pictures[which].width,
                                         pictures[which].height, pictures[which].align);
        send_desc(&desc);
        OK(try_driven(PATIENCE));
        download(found, driven.buffer, sizeof found);
        OK(gpuring_convert(converter, &me.frame, 1, NULL, stream(READING), &batch));
        OK(gpuring_batch_download(batch, wanted, sizeof wanted, stream(READING)));
        ck_assert_mem_eq(found, wanted, sizeof found);
        ck_assert_mem_eq(gpuring_drive_row(driven.drive)->to_source, batch->rows[0]->to_source,
                         sizeof batch->rows[0]->to_source);
        OK(gpuring_batch_release(batch, stream(READING)));
    }
    gpuring_converter_free(converter);
    send_frames(me.producer, 1);
    FAILS(try_driven(PATIENCE), -EINVAL, "not an image");
    end_drive();
}

TEST(a_frame_of_the_right_size_and_another_shape_is_skipped, NEEDS_CUDA)
{
    struct gpuring_desc wide = image(GPURING_RGB24, 40, 30, 64),
                        tall = image(GPURING_RGB24, 30, 40, 0);

    begin();
    OK(try_drive(.size = 3600));
    send_desc(&wide);
    send_desc(&tall);
    send_size(me.producer, 3601);
    send_desc(&wide);
    OK(try_driven(PATIENCE));
    release(me.frame);
    FAILS(try_driven(PATIENCE), -EINVAL, "30x40 rgb24", "40x30");
    FAILS(try_driven(PATIENCE), -EINVAL, "3601 bytes");
    OK(try_driven(PATIENCE));
    ck_assert_uint_eq(me.frame->skipped, 2);
    release(me.frame);
    end_drive();
}

TEST(a_tensor_says_what_the_graph_expects, NEEDS_CUDA)
{
    const struct {
        struct gpuring_desc frame, expected;
        int result;
    } cases[] = {
        {image(GPURING_RGB24, 40, 30, 64), tensor(GPURING_UINT, 8, 30, 40, 3), 0},
        {image(GPURING_RGB24, 40, 30, 64), tensor(GPURING_UINT, 8, 3, 30, 40), -EINVAL},
        {image(GPURING_NV12, 40, 60, 64), tensor(GPURING_UINT, 8, 1, 90, 40), 0},
        {image(GPURING_NV12, 40, 60, 64), tensor(GPURING_UINT, 8, 1, 1, 3600), 0},
        {image(GPURING_NV12, 60, 40, 64), tensor(GPURING_UINT, 8, 1, 90, 40), -EINVAL},
        {tensor(GPURING_FLOAT, 32, 30, 30, 1), tensor(GPURING_FLOAT, 32, 1, 30, 30), 0},
        {tensor(GPURING_FLOAT, 32, 30, 30, 1), tensor(GPURING_INT, 32, 30, 30, 1), -EINVAL},
    };

    begin();
    for (int i = 0; i < COUNT(cases); i++) {
        OK(try_drive(.size = 3600, .desc = &cases[i].expected));
        send_desc(&cases[i].frame);
        ck_assert_msg(try_driven(PATIENCE) == cases[i].result, "case %d: %s", i, gpuring_error());
        if (me.frame)
            release(me.frame);
        compare_runs();
    }
    end_drive();
}

TEST(only_plain_readers_with_one_stream_drive, NEEDS_CUDA)
{
    begin();
    FAILS(try_drive(.stream = GPURING_ALL_STREAMS), -EINVAL, "one stream");
    FAILS(try_drive(.cell = driven.buffer, .buffer = driven.buffer), -EINVAL, "buffer or a cell");
    OK(try_consumer(.role = GPURING_WORKER, .group = "group"));
    FAILS(try_drive(), -EINVAL, "lossless, lossy or latest");
    FAILS(gpuring_drive_next(NULL, 0, &me.frame), -EINVAL);
    end_drive();
}
