/* The live table of cameras, below the messages on a terminal. */
#ifndef CLI_CAMERA_TABLE_H
#define CLI_CAMERA_TABLE_H

#include "stream/camera_set.h"

void camera_table_show(struct camera_set *set);

#endif
