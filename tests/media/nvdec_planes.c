/* Where a picture finds its rows in each kind of surface that NVDEC gives. It needs no GPU. */
#include "media/ffmpeg/nvdec.c" /* NOLINT(bugprone-suspicious-include): the module exports nothing */

#include <check.h>
#include <stdlib.h>

#define PITCH 64

static const struct {
    enum AVPixelFormat format;
    size_t chroma_pitch, chroma_start;
} surfaces[] = {
    {AV_PIX_FMT_NV12, PITCH, 2 * PITCH + 6},
    {AV_PIX_FMT_P010, PITCH, 2 * PITCH + 12},
    {AV_PIX_FMT_NV16, 2 * PITCH, 4 * PITCH + 6},
};

START_TEST(a_surface_is_lent_with_half_as_many_rows_of_chroma)
{
    static uint8_t luma[8 * PITCH], chroma[8 * PITCH];
    AVHWFramesContext frames = {.sw_format = surfaces[_i].format};
    AVBufferRef reference = {.data = (uint8_t *)&frames};
    AVFrame surface = {.data = {luma, chroma},
                       .linesize = {PITCH, PITCH},
                       .hw_frames_ctx = &reference,
                       .crop_top = 4,
                       .crop_left = 6};
    struct nvdec nvdec = {0};
    struct picture picture;

    ck_assert(can_lend(frames.sw_format));
    nvdec_lend(&nvdec, &surface, &picture);
    ck_assert_uint_eq(picture.gpu_planes[0].pitch, PITCH);
    ck_assert_uint_eq(picture.gpu_planes[1].pitch, surfaces[_i].chroma_pitch);
    ck_assert_ptr_eq(picture.gpu_planes[1].start, chroma + surfaces[_i].chroma_start);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("NVDEC");
    TCase *cases = tcase_create("planes");
    SRunner *runner = srunner_create(suite);

    tcase_add_loop_test(cases, a_surface_is_lent_with_half_as_many_rows_of_chroma, 0,
                        sizeof surfaces / sizeof *surfaces);
    suite_add_tcase(suite, cases);
    srunner_run_all(runner, CK_ENV);

    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
