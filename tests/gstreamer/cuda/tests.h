#ifndef CUDA_TESTS_H
#define CUDA_TESTS_H

#include <check.h>
#include <gst/cuda/gstcuda.h>

TCase *cuda_sink_tests(void);
TCase *cuda_src_tests(void);

/* Later work on the stream waits until open_gate(). The real driver may block a call that is the
 * first of its kind meanwhile, so make each once beforehand. */
void close_gate(GstCudaStream *stream);
void open_gate(void);

#endif
