#include "discovery/shared_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cancel.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/eventfd.h"
#include "base/fork_safe.h"
#include "base/host_memory.h"
#include "base/test_steps.h"

#define LARGEST_BLOCK (INT64_C(1) << 30)
/* A multiple of every page size. */
#define HISTORY_STRIDE 65536
#define RESERVE_STEP (UINT64_C(16) << 20)

struct shm_name {
    char text[40];
};

static struct shm_name shm_name_of(uint64_t id)
{
    struct shm_name name;

    (void)snprintf(name.text, sizeof name.text, "/gpuring-control-%" PRIx64, id);
    return name;
}

/* Going over this limit would raise SIGXFSZ. */
static int check_file_size(uint64_t size, const char *what)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        return gr_fail(EFBIG, "%s needs %" PRIu64 " bytes: raise RLIMIT_FSIZE (ulimit -f)", what,
                       size);
    return 0;
}

/* Takes every page now, so that a full tmpfs is an error here and never a SIGBUS later. */
static int reserve_pages(int fd, uint64_t offset, uint64_t size, const char *what)
{
    if (check_file_size(offset + size, what))
        return -EFBIG;
    /* In steps, since a signal undoes all of one call. */
    for (uint64_t done = 0; done < size;) {
        uint64_t step = size - done < RESERVE_STEP ? size - done : RESERVE_STEP;
        int error = posix_fallocate(fd, (off_t)(offset + done), (off_t)step);
        if (error && error != EINTR)
            return gr_fail_errno(error, "%s needs %" PRIu64 " bytes", what, size);
        done += error ? 0 : step;
    }
    return 0;
}

static int map_block(struct gr_shared_files *files, size_t size)
{
    files->block = gr_map(files->control_fd, 0, size, PROT_READ | PROT_WRITE, MAP_POPULATE);
    files->block_size = size;
    return files->block ? 0 : gr_fail_errno(errno, "cannot map the control block");
}

static int bind_block(struct gr_shared_files *files)
{
    int error = gr_control_bind(&files->control, files->block, files->block_size);

    files->control.wake_fd = files->wake_fd;
    files->control.clock_offset = gr_clock_offset();
    return error;
}

int gr_shared_files_create_control(struct gr_shared_files *files, const struct gr_shape *shape,
                                   uint64_t id)
{
    size_t size = gr_control_size(shape);

    gr_fd_begin();
    files->control_fd =
        gr_fd_end(!id ? memfd_create("gpuring-control", MFD_CLOEXEC)
                      : shm_open(shm_name_of(id).text, O_RDWR | O_CREAT | O_EXCL, 0600));
    int error = files->control_fd < 0 ? errno : 0;
    GR_STEP(CREATE_SHM_NAMED);
    gr_shared_files_remove_name(id);
    if (error)
        return gr_fail_errno(error, "the control block in /dev/shm needs %zu bytes", size);

    /* Only a descriptor reaches it now, and members of any uid reopen theirs to lock it. */
    if (fchmod(files->control_fd, 0666) < 0)
        return gr_fail_errno(errno, "cannot set the control block's mode");
    error = reserve_pages(files->control_fd, 0, size, "the control block in /dev/shm");
    if (!error)
        error = map_block(files, size);
    if (!error)
        error = gr_eventfd_open(&files->wake_fd);
    if (!error && shape->grows)
        error = gr_mailbox_open(&files->generations.mailbox_fd);
    if (error)
        return error;
    gr_control_format(files->block, shape);
    return bind_block(files);
}

int gr_shared_files_create_host_memory(uint64_t size, bool sparse)
{
    int error = sparse ? check_file_size(size, "the memory") : gr_host_memory_check(size);

    if (error)
        return error;
    gr_fd_begin();
    int fd = gr_fd_end(memfd_create("gpuring-slots", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    if (fd < 0)
        return gr_fail_errno(errno, "cannot make the slots' memory");
    if (!sparse)
        error = reserve_pages(fd, 0, size, "the slots' memory");
    else if (ftruncate(fd, (off_t)size) < 0)
        error = gr_fail_errno(errno, "cannot size the memory");
    if (!error && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) < 0)
        error = gr_fail_errno(errno, "cannot seal the slots' memory");
    if (error)
        gr_fd_close(&fd);
    return error ? error : fd;
}

/* A lock lasts as long as any copy or mapping of its descriptor, so those need another. */
static int reopen_control(const struct gr_shared_files *files)
{
    gr_fd_begin();
    int fd = gr_fd_end(open(gr_fd_path(files->control_fd, NULL).text, O_RDWR | O_CLOEXEC));
    return fd < 0 ? gr_fail_errno(errno, "cannot open the control block") : fd;
}

int gr_shared_files_list(const struct gr_shared_files *files, int fds[GR_MESSAGE_FDS])
{
    int count = 0;

    fds[count++] = reopen_control(files);
    if (fds[0] < 0)
        return fds[0];
    fds[count++] = files->wake_fd;
    for (uint64_t held = files->generations.held; held;)
        fds[count++] = files->generations.fds[gr_pop_member(&held)];
    if (files->generations.mailbox_fd >= 0)
        fds[count++] = files->generations.mailbox_fd;
    return count;
}

void gr_shared_files_take(struct gr_shared_files *files, uint32_t generations,
                          int fds[GR_MESSAGE_FDS])
{
    int count = 0;

    files->control_fd = fds[count++];
    files->wake_fd = fds[count++];
    for (uint64_t held = generations; held;)
        gr_generations_add(&files->generations, gr_pop_member(&held), fds[count++]);
    files->generations.mailbox_fd = fds[count++];
    while (count > 0)
        fds[--count] = -1;
}

static off_t size_of(int fd)
{
    struct stat status;

    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

int gr_shared_files_map(struct gr_shared_files *files)
{
    struct gr_shape shape;
    int64_t size = gr_earlier(size_of(files->control_fd), LARGEST_BLOCK);

    /* The rest of the file has holes, which mapping it would fill. */
    if (size && pread(files->control_fd, &shape, sizeof shape, 0) == sizeof shape)
        size = gr_earlier(size, (int64_t)gr_control_size(&shape));
    int error = size ? map_block(files, (size_t)size) : 0;

    if (!error)
        error = bind_block(files);
    return error ? error : gr_generations_check(&files->generations, &files->control);
}

static size_t size_with_part_tables(const struct gr_control *control)
{
    return control->size + control->shape.slots * sizeof(struct gr_part_table);
}

static void unmap_part_tables(const struct gr_control *control, struct gr_part_table *tables)
{
    if (tables)
        gr_unmap((char *)tables - control->size, size_with_part_tables(control));
}

static int map_part_tables(struct gr_shared_files *files, bool to_write)
{
    size_t size = size_with_part_tables(&files->control);
    int error = 0;

    if (to_write)
        error = reserve_pages(files->control_fd, 0, size, "the table of parts in /dev/shm");
    else if ((size_t)size_of(files->control_fd) < size)
        error = gr_fail(EPROTO, "the control block is damaged: it has no part table");
    if (error) /* -ENOSPC would say that the part does not fit its slot */
        return error == -ENOSPC ? -ENOMEM : error;
    int fd = reopen_control(files);
    if (fd < 0)
        return fd;
    char *file = gr_map(fd, 0, size, PROT_READ | PROT_WRITE, 0);
    gr_fd_close(&fd);
    if (!file)
        return gr_fail_errno(errno, "cannot map the table of parts");
    struct gr_part_table *ours = (void *)(file + files->control.size), *none = NULL;
    /* Partner: gr_shared_files_part_tables(). Another thread may have been quicker. */
    if (!atomic_compare_exchange_strong(&files->part_tables, &none, ours))
        unmap_part_tables(&files->control, ours);
    return 0;
}

int gr_shared_files_part_tables(struct gr_shared_files *files, bool to_write,
                                struct gr_part_table **tables)
{
    int error = 0;

    if (!atomic_load(&files->part_tables)) { /* partner: map_part_tables() */
        int cancel_state = gr_cancel_disable();
        error = map_part_tables(files, to_write);
        gr_cancel_restore(cancel_state);
    }
    *tables = atomic_load(&files->part_tables);
    return error;
}

static int map_history(struct gr_shared_files *files, uint32_t member, bool to_write)
{
    uint64_t offset = gr_round_up(size_with_part_tables(&files->control), HISTORY_STRIDE) +
                      (uint64_t)member * HISTORY_STRIDE;
    int error = 0;

    if (to_write)
        error = reserve_pages(files->control_fd, offset, GR_HISTORY_SIZE, "a history in /dev/shm");
    else if ((uint64_t)size_of(files->control_fd) < offset + GR_HISTORY_SIZE)
        error = gr_fail(EPROTO, "the control block is damaged: a history is missing");
    int fd = error ? error : reopen_control(files);
    if (fd < 0)
        return fd;
    void *ours = gr_map(fd, (off_t)offset, GR_HISTORY_SIZE, PROT_READ | PROT_WRITE, MAP_POPULATE);
    void *none = NULL;
    gr_fd_close(&fd);
    if (!ours)
        return gr_fail_errno(errno, "cannot map a member's history");
    /* Partner: gr_shared_files_history(). Another thread may have been quicker. */
    if (!atomic_compare_exchange_strong(&files->histories[member], &none, ours))
        gr_unmap(ours, GR_HISTORY_SIZE);
    return 0;
}

int gr_shared_files_history(struct gr_shared_files *files, uint32_t member, bool to_write,
                            void **history)
{
    int error = 0;

    if (!atomic_load(&files->histories[member])) { /* partner: map_history() */
        int cancel_state = gr_cancel_disable();
        error = map_history(files, member, to_write);
        gr_cancel_restore(cancel_state);
    }
    *history = atomic_load(&files->histories[member]);
    return error;
}

/* Each kind has its own range of bytes, so that one call can look for any of a kind. */
static struct flock lock_of(uint64_t id)
{
    return (struct flock){.l_type = F_WRLCK,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)((uint64_t)gr_attachment_kind(id) << GR_ID_BITS | id),
                          .l_len = 1};
}

int gr_shared_files_lock(struct gr_shared_files *files, uint64_t id)
{
    struct flock lock = lock_of(id);
    int fd = reopen_control(files);

    if (fd < 0)
        return fd;
    gr_fd_close(&files->control_fd);
    files->control_fd = fd;
    if (fcntl(fd, F_OFD_SETLK, &lock) < 0)
        return gr_fail_errno(errno, "cannot lock the control block");
    files->locked_as = id;
    return 0;
}

void gr_shared_files_unlock(struct gr_shared_files *files)
{
    if (files->locked_as)
        fcntl(files->control_fd, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    files->locked_as = 0;
}

/* It does not see the attachment's own lock. */
static bool conflicts(const struct gr_shared_files *files, struct flock lock)
{
    return fcntl(files->control_fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}

bool gr_shared_files_is_locked(const struct gr_shared_files *files, uint64_t id)
{
    return id == files->locked_as || conflicts(files, lock_of(id));
}

bool gr_shared_files_has_lock_before(const struct gr_shared_files *files,
                                     enum gr_attachment_kind kind)
{
    return (files->locked_as && gr_attachment_kind(files->locked_as) < kind) ||
           conflicts(files, (struct flock){.l_type = F_WRLCK, .l_len = (off_t)kind << GR_ID_BITS});
}

void gr_shared_files_keep_only_mapping(struct gr_shared_files *files)
{
    gr_shared_files_unlock(files);
    gr_fd_close(&files->control_fd);
    gr_generations_drop(&files->generations, UINT32_MAX);
    gr_fd_close(&files->generations.mailbox_fd);
    gr_fd_close(&files->wake_fd);
    files->control.wake_fd = -1;
}

void gr_shared_files_close(struct gr_shared_files *files)
{
    gr_shared_files_keep_only_mapping(files);
    unmap_part_tables(&files->control, atomic_load(&files->part_tables));
    for (int member = 0; member < GPURING_MAX_MEMBERS; member++)
        gr_unmap(atomic_load(&files->histories[member]), GR_HISTORY_SIZE);
    gr_unmap(files->block, files->block_size);
    *files = GR_SHARED_FILES_CLOSED;
}

void gr_shared_files_remove_name(uint64_t id)
{
    shm_unlink(shm_name_of(id).text);
}
