/* A thread that puts what is written to a file on the disk, so that the writer never waits for it.
 * It sleeps while nothing is written. */
#ifndef MEDIA_FILE_SYNC_H
#define MEDIA_FILE_SYNC_H

struct file_sync;

/* The thread has its own copy of the descriptor. Gives NULL with errno set. */
struct file_sync *file_sync_start(int fd);

/* Call it after writing. Gives the errno of an earlier sync that failed, or 0. */
int file_sync_note_write(struct file_sync *sync);

/* Starts the last sync, after which the thread closes the file. */
void file_sync_stop(struct file_sync *sync);

/* The same, and waits for it. Frees sync, which may be NULL, and gives an errno or 0. */
int file_sync_end(struct file_sync *sync);

#endif
