/* What many cameras have to say. Messages wait for a moment, so that an event which comes to many
 * cameras takes one line that names them all. Each camera's messages keep their order. Any thread
 * may make these calls. */
#ifndef CLI_CAMERA_LOG_H
#define CLI_CAMERA_LOG_H

#include <stdint.h>

/* wake_fd is an eventfd, which is written to when camera_log_print_due() has new work. */
void camera_log_init(int wake_fd);

/* Messages that differ only in a camera's own name and source tell of the same event. */
void camera_log_add(const char *name, const char *source, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The first choice of memory is said once, for the whole process. Only a camera that gets another
 * is named. */
void camera_log_memory(const char *name, const char *source, const char *text);

/* Gives the reason, which the user has been told, why there is no GPU. It is not said again. */
void camera_log_no_gpu(const char *reason);

/* Gives the time after which to call it again, or GPURING_FOREVER. */
int64_t camera_log_print_due(void);
void camera_log_print_all(void);

#endif
