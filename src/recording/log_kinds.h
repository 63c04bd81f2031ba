/* The ways in which a log_file can be stored. */
#ifndef RECORDING_LOG_KINDS_H
#define RECORDING_LOG_KINDS_H

#include "recording/log_file.h"

extern const struct log_kind mcap_log, sqlite_log;

#endif
