/* The CRC-32 of zlib and MCAP. zlib's own is slower than a disk, and would set a recorder's pace.
 */
#ifndef RECORDING_CRC32_H
#define RECORDING_CRC32_H

#include "carry/bytes.h"

/* Start with 0. */
uint32_t crc32_add(uint32_t crc, struct slice bytes);

#endif
