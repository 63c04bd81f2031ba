/* A frame's metadata and facts as Python attributes, from the library's lists of them. */
#ifndef GPURING_NATIVE_FACTS_H
#define GPURING_NATIVE_FACTS_H

#include "base.h"

/* Gives the module WRITTEN_FACTS, the names that facts_write() reads. */
bool facts_start(PyObject *module);

/* Sets them as attributes of a new gpuring._frame.Facts, whose class has the counts that are 0.
 * ring_name matters only for a frame that has an id and no origin. */
bool facts_read(const struct gpuring_frame *frame, const char *ring_name, PyObject *object);

/* Sets those that a writer may, from a dict. One that is None or missing gets its default. */
bool facts_write(struct gpuring_frame *frame, PyObject *values);

#endif
