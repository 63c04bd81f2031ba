#include "recording/packed_file.h"

#include "recording/compression.h"
#include "recording/unnamed_file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define PIECE_SIZE (1 << 17)
#define MOST_GROWTH 1000
#define ON_DISK "/var/tmp" /* since /tmp is often memory */

static enum media_result fail(const struct packed_file *file, const char *cause)
{
    return media_fail(file->context, "cannot unpack %s: %s", file->name, cause);
}

static enum media_result fail_to_store(const struct packed_file *file, int error)
{
    return media_fail(file->context,
                      "cannot unpack %s to a temporary file: %s; set TMPDIR to a folder with room",
                      file->name, strerror(error));
}

/* A tenth is left for others. */
static uint64_t room_for(int fd)
{
    struct statvfs disk;

    if (fstatvfs(fd, &disk) < 0 || !disk.f_blocks)
        return UINT64_MAX;
    return (uint64_t)disk.f_bavail * disk.f_frsize / 10 * 9;
}

/* Zeros are left as a hole, which the file's final size covers. */
static bool store(int fd, const uint8_t *bytes, size_t size, uint64_t offset)
{
    if (!size || (!*bytes && !memcmp(bytes, bytes + 1, size - 1)))
        return true;
    errno = ENOSPC; /* for a short write */
    return pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

static enum media_result unpack(struct packed_file *file, struct unpacker *unpacker, uint64_t limit)
{
    uint8_t packed[PIECE_SIZE], plain[PIECE_SIZE];
    uint64_t room = room_for(file->unpacked_fd), taken = 0, given = 0;
    struct slice in = {0};

    for (size_t made = 0; !media_interrupted(file->context); given += made) {
        if (!in.size && made < sizeof plain) {
            ssize_t count = pread(file->fd, packed, sizeof packed, (off_t)taken);

            if (count < 0)
                return fail(file, strerror(errno));
            if (!count)
                return ftruncate(file->unpacked_fd, (off_t)given) ? fail_to_store(file, errno)
                                                                  : MEDIA_OK;
            in = (struct slice){packed, (size_t)count};
            taken += in.size;
        }
        made = sizeof plain;

        const char *problem = unpack_zstd(unpacker, &in, plain, &made);
        if (problem)
            return fail(file, problem);
        if (given + made > limit)
            return media_fail(file->context,
                              "%s unpacks to more than the limit of %" PRIu64
                              " bytes; 'zstd -d' makes a file that has none",
                              file->name, limit);
        if (given + made > room)
            return fail_to_store(file, ENOSPC);
        if (!store(file->unpacked_fd, plain, made, given))
            return fail_to_store(file, errno);
    }
    return MEDIA_END;
}

enum media_result packed_file_unpack(struct packed_file *file)
{
    struct unpacker unpacker = {0};
    struct stat info;

    file->unpacked_fd = unnamed_file_open(ON_DISK, file->name);
    if (file->unpacked_fd < 0 || fstat(file->fd, &info) < 0)
        return fail_to_store(file, errno);

    enum media_result result =
        unpack(file, &unpacker, file->limit + MOST_GROWTH * (uint64_t)info.st_size);
    file->is_cut = !unpacker.is_whole;
    unpacker_free(&unpacker);
    return result;
}
