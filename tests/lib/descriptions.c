/* Pixel formats, and descriptions of images and tensors. */
#include "harness/harness.h"

#define ROUNDS 20000

static struct gpuring_desc desc;

static struct gpuring_plane plane_of(uint32_t index)
{
    struct gpuring_plane plane = SIZED(gpuring_plane);

    OK(gpuring_image_plane(&desc.image, index, &plane));
    return plane;
}

TEST(formats_have_ffmpegs_names_and_sizes, ANYWHERE)
{
    /* Each size is that of a 161x91 frame from ffmpeg -f rawvideo; Bayer's is gray's. */
    static const struct {
        const char *name;
        uint32_t format, size, bits;
    } known[] = {
        {"gray", GPURING_GRAY8, 14651, 8},
        {"gray9le", GPURING_GRAY9, 29302, 9},
        {"gray10le", GPURING_GRAY10, 29302, 10},
        {"gray12le", GPURING_GRAY12, 29302, 12},
        {"gray14le", GPURING_GRAY14, 29302, 14},
        {"gray16le", GPURING_GRAY16, 29302, 16},
        {"rgb24", GPURING_RGB24, 43953, 8},
        {"bgr24", GPURING_BGR24, 43953, 8},
        {"rgba", GPURING_RGBA, 58604, 8},
        {"bgra", GPURING_BGRA, 58604, 8},
        {"rgb48le", GPURING_RGB48, 87906, 16},
        {"bgr48le", GPURING_BGR48, 87906, 16},
        {"rgba64le", GPURING_RGBA64, 117208, 16},
        {"bgra64le", GPURING_BGRA64, 117208, 16},
        {"yuyv422", GPURING_YUYV422, 29484, 8},
        {"uyvy422", GPURING_UYVY422, 29484, 8},
        {"nv12", GPURING_NV12, 22103, 8},
        {"p010le", GPURING_P010, 44206, 10},
        {"p016le", GPURING_P016, 44206, 16},
        {"yuv420p", GPURING_YUV420P, 22103, 8},
        {"yuv420p9le", GPURING_YUV420P9, 44206, 9},
        {"yuv420p10le", GPURING_YUV420P10, 44206, 10},
        {"yuv420p12le", GPURING_YUV420P12, 44206, 12},
        {"yuv420p14le", GPURING_YUV420P14, 44206, 14},
        {"yuv420p16le", GPURING_YUV420P16, 44206, 16},
        {"yuv422p", GPURING_YUV422P, 29393, 8},
        {"yuv422p9le", GPURING_YUV422P9, 58786, 9},
        {"yuv422p10le", GPURING_YUV422P10, 58786, 10},
        {"yuv422p12le", GPURING_YUV422P12, 58786, 12},
        {"yuv422p14le", GPURING_YUV422P14, 58786, 14},
        {"yuv422p16le", GPURING_YUV422P16, 58786, 16},
        {"yuv444p", GPURING_YUV444P, 43953, 8},
        {"yuv444p9le", GPURING_YUV444P9, 87906, 9},
        {"yuv444p10le", GPURING_YUV444P10, 87906, 10},
        {"yuv444p12le", GPURING_YUV444P12, 87906, 12},
        {"yuv444p14le", GPURING_YUV444P14, 87906, 14},
        {"yuv444p16le", GPURING_YUV444P16, 87906, 16},
        {"bayer_bggr8", GPURING_BAYER_BGGR8, 14651, 8},
        {"bayer_rggb8", GPURING_BAYER_RGGB8, 14651, 8},
        {"bayer_gbrg8", GPURING_BAYER_GBRG8, 14651, 8},
        {"bayer_grbg8", GPURING_BAYER_GRBG8, 14651, 8},
        {"bayer_bggr16le", GPURING_BAYER_BGGR16, 29302, 16},
        {"bayer_rggb16le", GPURING_BAYER_RGGB16, 29302, 16},
        {"bayer_gbrg16le", GPURING_BAYER_GBRG16, 29302, 16},
        {"bayer_grbg16le", GPURING_BAYER_GRBG16, 29302, 16},
    };

    for (int i = 0; i < COUNT(known); i++) {
        ck_assert_str_eq(gpuring_format_name(known[i].format), known[i].name);
        ck_assert_int_eq(gpuring_format_from_name(known[i].name), known[i].format);
        OK(gpuring_desc_image(&desc, known[i].format, 161, 91, 0));
        ck_assert_msg(gpuring_desc_size(&desc) == known[i].size, "size of %s", known[i].name);
        ck_assert_msg(plane_of(0).bits == known[i].bits, "bits of %s", known[i].name);
    }
    ck_assert_ptr_null(gpuring_format_name(COUNT(known) + 1));
    ck_assert_ptr_null(gpuring_format_name(0));
}

TEST(only_the_suffix_le_may_be_left_out_of_a_name, ANYWHERE)
{
    static const char *const wrong[] = {"", "le", "yuv", "yuv420p10be", "yuv420p1", "nv12\n", NULL};

    ck_assert_int_eq(gpuring_format_from_name("yuv420p10"), GPURING_YUV420P10);
    ck_assert_int_eq(gpuring_format_from_name("p010"), GPURING_P010);
    for (int i = 0; i < COUNT(wrong); i++)
        FAILS(gpuring_format_from_name(wrong[i]), -EINVAL);
}

TEST(chroma_rounds_up, ANYWHERE)
{
    struct gpuring_plane chroma;

    OK(gpuring_desc_image(&desc, GPURING_P010, 5, 3, 0));
    chroma = plane_of(1);
    ck_assert(chroma.rows == 2 && chroma.columns == 3 && chroma.channels == 2);
    ck_assert(chroma.sample_size == 2 && chroma.row_size == 12);
    FAILS(gpuring_image_plane(&desc.image, 2, &chroma), -EINVAL);
}

TEST(planes_follow_one_another_with_the_least_padding, ANYWHERE)
{
    uint64_t seed = 4;

    for (int round = 0; round < ROUNDS; round++) {
        uint32_t format = 1 + random_below(&seed, GPURING_BAYER_GRBG16);
        uint32_t width = 1 + random_below(&seed, 1U << random_below(&seed, 17));
        uint32_t height = 1 + random_below(&seed, 1U << random_below(&seed, 17));
        uint32_t align = 2 * random_below(&seed, 300);
        uint64_t next = 0, last_byte = 0;

        OK(gpuring_desc_image(&desc, format, width, height, align));
        for (uint32_t i = 0; i < desc.image.planes; i++) {
            struct gpuring_plane plane = plane_of(i);
            uint64_t pitch = desc.image.pitch[i], step = align ? align : 1;

            ck_assert(plane.row_size == plane.columns * plane.channels * plane.sample_size &&
                      pitch % step == 0 && pitch - plane.row_size < step &&
                      desc.image.offset[i] == next);
            next += plane.rows * pitch;
            last_byte = next - pitch + plane.row_size;
        }
        ck_assert((uint64_t)gpuring_desc_size(&desc) - last_byte <= next - last_byte);
    }
}

#define SPOILT(change)                                                                             \
    do {                                                                                           \
        struct gpuring_desc spoilt = desc;                                                         \
        spoilt.change;                                                                             \
        FAILS(gpuring_desc_size(&spoilt), -EINVAL);                                                \
    } while (0)

TEST(a_bad_image_is_refused, ANYWHERE)
{
    FAILS(gpuring_desc_image(&desc, 0, 1, 1, 0), -EINVAL, "format");
    FAILS(gpuring_desc_image(&desc, GPURING_GRAY8, 0, 1, 0), -EINVAL, "65536");
    FAILS(gpuring_desc_image(&desc, GPURING_GRAY8, 1, 65537, 0), -EINVAL, "65536");
    OK(gpuring_desc_image(&desc, GPURING_RGBA64, 65536, 65536, 0));
    ck_assert_int_eq(gpuring_desc_size(&desc), INT64_C(1) << 35);

    OK(gpuring_desc_image(&desc, GPURING_YUV420P, 16, 16, 0));
    SPOILT(content = 3);
    SPOILT(image.format = 1000);
    SPOILT(image.height = 0);
    SPOILT(image.planes = 2);
    SPOILT(image.planes = UINT32_MAX);
    SPOILT(image.pitch[1] = 7);
    SPOILT(image.pitch[0] = UINT64_C(1) << 60);
    SPOILT(image.pitch[0] = UINT64_MAX);
    SPOILT(image.offset[2] = UINT64_MAX - 10);
    SPOILT(image.offset[2] = INT64_MAX);
}

TEST(tensors_are_dense_and_row_major, ANYWHERE)
{
    OK(gpuring_desc_tensor(&desc, GPURING_BFLOAT, 16, 3, (int64_t[]){2, 3, 5}));
    ck_assert_mem_eq(desc.tensor.strides, ((int64_t[]){15, 5, 1}), 3 * sizeof(int64_t));
    ck_assert_int_eq(gpuring_desc_size(&desc), 60);
    desc.tensor.strides[0] = 0;
    ck_assert_int_eq(gpuring_desc_size(&desc), 30);
    desc.tensor.shape[1] = 0;
    ck_assert_int_eq(gpuring_desc_size(&desc), 0);
    OK(gpuring_desc_tensor(&desc, GPURING_COMPLEX, 128, 0, NULL));
    ck_assert_int_eq(gpuring_desc_size(&desc), 16);
}

TEST(a_bad_tensor_is_refused, ANYWHERE)
{
    static const int64_t huge[GPURING_MAX_DIMS + 1] = {INT64_C(1) << 32, INT64_C(1) << 32, 2};

    FAILS(gpuring_desc_tensor(&desc, GPURING_INT, 8, 3, huge), -EINVAL);
    FAILS(gpuring_desc_tensor(&desc, GPURING_INT, 8, COUNT(huge), huge), -EINVAL, "8");
    FAILS(gpuring_desc_tensor(&desc, GPURING_INT + 65536, 8, 0, NULL), -EINVAL);
    FAILS(gpuring_desc_tensor(&desc, GPURING_INT, 8 + 65536, 0, NULL), -EINVAL);
    FAILS(gpuring_desc_tensor(&desc, GPURING_INT, 8, 1, (int64_t[]){-1}), -EINVAL);
    for (uint32_t dtype = GPURING_FLOAT8_E3M4; dtype <= GPURING_FLOAT8_E8M0FNU; dtype++)
        OK(gpuring_desc_tensor(&desc, dtype, 8, 0, NULL));
    FAILS(gpuring_desc_tensor(&desc, GPURING_FLOAT8_E8M0FNU + 1, 8, 0, NULL), -EINVAL);

    OK(gpuring_desc_tensor(&desc, GPURING_INT, 32, 2, (int64_t[]){4, 4}));
    SPOILT(tensor.dtype = 3);
    SPOILT(tensor.dtype = GPURING_FLOAT8_E5M2);
    SPOILT(tensor.bits = 12);
    SPOILT(tensor.ndim = 9);
    SPOILT(tensor.shape[0] = -1);
    SPOILT(tensor.shape[0] = INT64_MAX);
    SPOILT(tensor.strides[1] = -1);
    SPOILT(tensor.strides[0] = INT64_MAX / 4);
}

/* The end of the last byte that a description reaches, in arithmetic that cannot overflow. */
static long double reach(void)
{
    long double end = 0;

    if (desc.content == GPURING_TENSOR) {
        for (uint32_t i = 0; i < desc.tensor.ndim; i++) {
            if (desc.tensor.shape[i] == 0)
                return 0;
            end += (desc.tensor.shape[i] - 1.0L) * desc.tensor.strides[i];
        }
        return (end + 1) * desc.tensor.bits / 8;
    }
    for (uint32_t i = 0; desc.content == GPURING_IMAGE && i < desc.image.planes; i++) {
        long double last = desc.image.offset[i] + (plane_of(i).rows - 1.0L) * desc.image.pitch[i] +
                           plane_of(i).row_size;

        end = last > end ? last : end;
    }
    return end;
}

TEST(a_damaged_description_is_refused_or_covers_all_that_it_reaches, ANYWHERE)
{
    uint64_t seed = 5;
    int accepted = 0;

    for (int round = 0; round < 5 * ROUNDS; round++) {
        int64_t size;

        if (round % 2)
            OK(gpuring_desc_image(&desc, 1 + random_below(&seed, GPURING_BAYER_GRBG16), 9, 7, 0));
        else
            OK(gpuring_desc_tensor(&desc, GPURING_FLOAT, 32, 4, (int64_t[]){3, 1, 4, 2}));
        for (uint32_t hits = 1 + random_below(&seed, 3); hits > 0; hits--) {
            uint32_t at = random_below(&seed, 120);

            ((unsigned char *)&desc)[at] = random_below(&seed, 256);
        }
        size = gpuring_desc_size(&desc);
        ck_assert_msg(size == -EINVAL || size >= reach(), "round %d", round);
        accepted += size >= 0;
    }
    ck_assert_int_gt(accepted, ROUNDS / 10);
}

static int matrix_of(uint32_t format, uint32_t width, uint32_t height, uint8_t tag)
{
    OK(gpuring_desc_image(&desc, format, width, height, 0));
    desc.image.matrix = tag;
    return gpuring_image_matrix(&desc.image);
}

TEST(an_unknown_matrix_follows_from_the_height, ANYWHERE)
{
    ck_assert_int_eq(matrix_of(GPURING_YUV420P, 1024, 576, 0), 6);
    ck_assert_int_eq(matrix_of(GPURING_NV12, 16, 577, 0), 1);
    ck_assert_int_eq(matrix_of(GPURING_YUYV422, 1280, 720, 2), 1);
    ck_assert_int_eq(matrix_of(GPURING_YUV444P10, 1280, 720, 5), 5);
    ck_assert_int_eq(matrix_of(GPURING_BGRA, 1280, 720, 1), 0);
    ck_assert_int_eq(matrix_of(GPURING_GRAY8, 1280, 720, 0), 0);
    ck_assert_int_eq(gpuring_image_matrix(NULL), -EINVAL);
}
