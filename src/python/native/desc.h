/* Descriptions. Python keeps a struct gpuring_desc as bytes, and only desc.c looks inside. */
#ifndef GPURING_NATIVE_DESC_H
#define GPURING_NATIVE_DESC_H

#include "base.h"

/* An "O&" converter for those bytes. */
int to_desc(PyObject *object, void *target);

/* A frame's packed description, and the bytes that it uses. */
PyObject *desc_contents(const struct gpuring_frame *frame);

/* The fields of a gpuring.Part. Its offset is between addresses, and so may be negative: a part
 * that made the ring grow lies in other memory than its frame. */
PyObject *desc_part(const struct gpuring_frame *frame, const struct gpuring_part *part);

#endif
