/* Joins the media code, which prints nothing and knows no signals, to the console and Ctrl-C. */
#ifndef TOOLKIT_MEDIA_IO_H
#define TOOLKIT_MEDIA_IO_H

#include "media/gpu.h"
#include "media/output.h"
#include "media/ring_attach.h"
#include "media/source_spec.h"
#include "toolkit/status.h"

/* Makes a context whose notices are printed, and which Ctrl-C interrupts. There is one at a time.
 * A failure leaves nothing to end. */
enum status media_io_begin(struct media_context *context);
void media_io_end(struct media_context *context);

/* Turns a result of the media code into a status, and reports a failure. */
enum status check_media(const struct media_context *context, enum media_result result);

/* Opens the GPU that is to decode for such rings. If none is, it leaves NULL and says why. */
enum status media_io_open_gpu(struct media_context *context, enum decode_choice decode,
                              const struct ring_options *ring, struct gpu **gpu);

enum status media_io_write_frame(struct output *output, const struct picture *picture);

/* Gives status, unless that was no failure and closing is one. */
enum status media_io_close_output(struct output *output, enum status status);

#endif
