/* What `recv --json` prints on standard output: one object a line. */
#ifndef CLI_READER_JSON_H
#define CLI_READER_JSON_H

#include "stream/reader.h"

/* Describes the frame that the reader has just taken. Gives STATUS_END once the pipe is closed. */
enum status reader_print_frame(const struct reader *reader);

/* Gives the totals of a reader that has left. */
enum status reader_print_totals(const struct reader *reader);

#endif
