/* Easy mistakes with the API give what was meant, or a refusal. */
#include "harness/harness.h"

#include <gpuring_batch.h>
#include <gpuring_set.h>
#include <sys/resource.h>

static int try_converter(uint32_t element, struct gpuring_converter **converter)
{
    return gpuring_converter_new(&SIZED(gpuring_converter_options, .element = element, .width = 4,
                                        .height = 4, .memory = GPURING_MEMORY_HOST),
                                 converter);
}

TEST(a_dtype_is_not_taken_for_another_element, ANYWHERE)
{
    struct gpuring_converter *converter;

    for (uint32_t dtype = GPURING_UINT; dtype <= GPURING_FLOAT8_E8M0FNU; dtype++)
        FAILS(try_converter(dtype, &converter), -EINVAL, "GPURING_FLOAT32", "rebuild");
}

TEST(an_element_as_a_dtype_means_itself, ANYWHERE)
{
    static const struct {
        uint32_t element, dtype, bits;
    } types[] = {{GPURING_FLOAT32, GPURING_FLOAT, 32},
                 {GPURING_FLOAT16, GPURING_FLOAT, 16},
                 {GPURING_BFLOAT16, GPURING_BFLOAT, 16},
                 {GPURING_UINT8, GPURING_UINT, 8}};
    struct gpuring_desc desc;

    for (int i = 0; i < COUNT(types); i++) {
        OK(gpuring_desc_tensor(&desc, types[i].element, types[i].bits, 0, NULL));
        ck_assert_uint_eq(desc.tensor.dtype, types[i].dtype);
        FAILS(gpuring_desc_tensor(&desc, types[i].element, 64, 0, NULL), -EINVAL);
        desc.tensor.dtype = (uint16_t)types[i].element;
        FAILS(gpuring_desc_size(&desc), -EINVAL);
    }
}

TEST(calls_refuse_the_copy_of_a_frame_in_a_batch, ANYWHERE)
{
    struct gpuring_converter *converter;
    struct gpuring_batch *batch;
    char pixels[16];

    create();
    OK(try_consumer());
    OK(gpuring_desc_image(&reserve(producer())->desc, GPURING_GRAY8, 4, 4, 0));
    OK(gpuring_publish(me.frame, GPURING_NO_STREAM));
    OK(try_converter(0, &converter));
    acquire(me.consumer);
    ck_assert_str_eq(gpuring_frame_ring_name(me.frame), RING);
    OK(gpuring_convert(converter, &me.frame, 1, NULL, GPURING_NO_STREAM, &batch));

    struct gpuring_frame *copy = (struct gpuring_frame *)batch->rows[0]->frame;
    FAILS(gpuring_copy_out(copy, pixels, sizeof pixels, NULL, NULL), -EINVAL, "not held");
    FAILS(gpuring_get_part(copy, 0, &SIZED(gpuring_part)), -EINVAL, "not held");
    FAILS(gpuring_release(copy, NULL), -EINVAL, "not held");
    ck_assert_ptr_null(gpuring_frame_ring_name(copy));
    OK(gpuring_batch_release(batch, GPURING_NO_STREAM));
    gpuring_converter_free(converter);
}

static long sleeps_in_a_wait(int64_t spin_ns)
{
    struct gpuring_consumer *reader = consumer(.spin_ns = spin_ns);
    struct rusage before, after;

    FAILS(try_acquire(reader, 1), -ETIMEDOUT); /* which pages the code in */
    getrusage(RUSAGE_THREAD, &before);
    FAILS(try_acquire(reader, 5 * MOMENT), -ETIMEDOUT);
    getrusage(RUSAGE_THREAD, &after);
    return after.ru_nvcsw - before.ru_nvcsw;
}

TEST(a_spin_for_ever_never_sleeps, NEEDS_NO_SANITIZER)
{
    create();
    ck_assert_int_eq(sleeps_in_a_wait(GPURING_FOREVER), 0);
    ck_assert_int_gt(sleeps_in_a_wait(GPURING_NO_SPIN), 0);
}
