/* Lets SQLite read a descriptor, whose file may have no name, with no locks and no files beside. */
#ifndef RECORDING_SQLITE_FD_H
#define RECORDING_SQLITE_FD_H

#include <sqlite3.h>

/* As sqlite3_open_v2(). The caller closes the descriptor, after the database. */
int sqlite_open_fd(int fd, sqlite3 **database);

#endif
