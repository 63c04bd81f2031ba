/* The elements inside a program, against the C API on host memory. */
#include "pipeline.h"

const enum gpuring_memory_kind ring_memory = GPURING_MEMORY_HOST;
const char buffer_caps[] = "video/x-raw";

void prepare(GstElement *pipeline G_GNUC_UNUSED)
{
}

int main(void)
{
    TCase *cases[] = {sink_tests(), src_tests(),   lending_tests(), annotation_tests(),
                      live_tests(), relay_tests(), state_tests()};

    return run_cases("gstreamer", cases, G_N_ELEMENTS(cases));
}
