/* The constants of MCAP, whose specification is at https://mcap.dev/spec. */
#ifndef RECORDING_MCAP_H
#define RECORDING_MCAP_H

#define MCAP_MAGIC "\x89MCAP0\r\n"
#define MCAP_MAGIC_SIZE 8
#define MCAP_PREFIX_SIZE 9 /* a record's opcode and length */
#define MCAP_FOOTER_SIZE (MCAP_PREFIX_SIZE + 20)
#define MCAP_MESSAGE_FIELDS_SIZE 22

/* Our own: the name of a Metadata record, which says that the writer could not go on. */
#define MCAP_CUT_NAME "gpuring.cut"

enum mcap_opcode {
    MCAP_HEADER = 0x01,
    MCAP_FOOTER = 0x02,
    MCAP_SCHEMA = 0x03,
    MCAP_CHANNEL = 0x04,
    MCAP_MESSAGE = 0x05,
    MCAP_CHUNK = 0x06,
    MCAP_MESSAGE_INDEX = 0x07,
    MCAP_CHUNK_INDEX = 0x08,
    MCAP_STATISTICS = 0x0b,
    MCAP_METADATA = 0x0c,
    MCAP_SUMMARY_OFFSET = 0x0e,
    MCAP_DATA_END = 0x0f,
};

#endif
