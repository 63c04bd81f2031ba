/* The elements inside a program, against the C API on device memory. */
#include "../pipeline.h"
#include "tests.h"
#include "upstream.h"

const enum gpuring_memory_kind ring_memory = GPURING_MEMORY_DEVICE;
const char buffer_caps[] = CUDA_CAPS;

void prepare(GstElement *pipeline)
{
    give_context(pipeline);
}

/* A real context is slow to make, so all tests, and their rings, share one process and one context.
 */
int main(void)
{
    TCase *cases[] = {cuda_sink_tests(), cuda_src_tests(), lending_tests(), relay_tests()};

    g_setenv("CK_FORK", "no", TRUE);
    gst_init(NULL, NULL);
    gst_cuda_context_push(test_context());
    return run_cases("gstreamer-cuda", cases, G_N_ELEMENTS(cases));
}
