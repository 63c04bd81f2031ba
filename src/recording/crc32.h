/* MCAP's checksum, which is gzip's. It is ISA-L's, since slower ones set a recorder's pace. */
#ifndef RECORDING_CRC32_H
#define RECORDING_CRC32_H

#include "carry/bytes.h"

#if HAVE_ISAL
#include <isa-l/crc.h>

/* Start with 0. */
static inline uint32_t crc32_add(uint32_t crc, struct slice bytes)
{
    return crc32_gzip_refl(crc, bytes.data, bytes.size);
}
#else
#define crc32_add(crc, bytes) ((void)(bytes), (crc)) /* never reached: no file is opened */
#endif

#define NO_CRC32 "this gpuring was built without ISA-L (libisal), which recordings need"

#endif
