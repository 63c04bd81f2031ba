/* Cuts the time around an event out of a stream of packets, and copies it into a video file. The
 * packets may come from anywhere, and start at any time before the clip.
 *
 *     result = clip_open(&clip, &output, &request);
 *     while (!result && there is a packet)
 *         result = clip_add(clip, &packet);
 *     if (result <= MEDIA_END)
 *         result = clip_finish(clip, &report);
 *     clip_close(clip);
 */
#ifndef MEDIA_CLIP_H
#define MEDIA_CLIP_H

#include "media/clip_report.h"
#include "media/output.h"

#include <gpuring_packets.h>

/* So much waits in memory until the event is found. */
#define CLIP_MOST_SECONDS_BEFORE 3600

struct clip;

/* The output is open, and has a video_muxer_for() its name. Close the clip whatever the result. */
enum media_result clip_open(struct clip **result, struct output *output,
                            const struct clip_request *request);
void clip_close(struct clip *clip);

/* Takes the next packet in the order of decoding. Gives MEDIA_END once it needs no more. */
enum media_result clip_add(struct clip *clip, const struct gpuring_packet *packet);

/* Completes the file, with a report that lasts until the clip is closed. It fails if no packet lay
 * in the time that was asked for. */
enum media_result clip_finish(struct clip *clip, const struct clip_report **report);

#endif
