/* The per-thread message behind gpuring_error(). */
#ifndef GR_ERROR_H
#define GR_ERROR_H

#include "gpuring.h"

void gr_explain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Adds the text of an errno, and the remedy for those that mean a limit. */
void gr_explain_errno(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* For failures that a polling loop meets all the time: this only keeps the pointer. */
int gr_fail_quickly(int error, const char *literal);

/* A copy of the message, to put back after clean-up that may replace it. */
struct gr_message_copy {
    char text[GPURING_ERROR_SIZE];
};
void gr_error_save(struct gr_message_copy *copy);
void gr_error_restore(const struct gr_message_copy *copy);

/* Each sets the message and gives -error. */
#define gr_fail(error, ...) (gr_explain(__VA_ARGS__), -(error))
#define gr_fail_errno(error, ...) (gr_explain_errno(error, __VA_ARGS__), gr_negative(error))

static inline int gr_negative(int error)
{
    return error > 0 ? -error : -1;
}

#endif
