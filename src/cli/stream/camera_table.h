/* The live table of cameras, below the messages on a terminal. */
#ifndef CLI_CAMERA_TABLE_H
#define CLI_CAMERA_TABLE_H

#include "stream/camera_threads.h"

void camera_table_show(struct camera_threads *threads);

#endif
