/* An origin as a tuple, with the fields of a gpuring.Origin. */
#ifndef GPURING_NATIVE_ORIGIN_H
#define GPURING_NATIVE_ORIGIN_H

#include "base.h"

extern const struct choice capture_clocks[];

/* None for an id of zero. */
PyObject *make_frame_id(struct gpuring_frame_id id);
PyObject *make_origin(const struct gpuring_frame_origin *origin);

/* An "O&" converter. */
int to_origin(PyObject *object, void *target);

#endif
