/* A temporary file that has no name, and so goes with its process. */
#ifndef RECORDING_UNNAMED_FILE_H
#define RECORDING_UNNAMED_FILE_H

/* Tries $TMPDIR, the usual folder, and that of a path. Gives a descriptor, or -1 and errno. */
int unnamed_file_open(const char *usual_folder, const char *beside);

#endif
