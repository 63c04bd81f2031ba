/* What `why` prints. */
#ifndef CLI_FINDINGS_PRINT_H
#define CLI_FINDINGS_PRINT_H

#include "timing/findings.h"

void findings_print(FILE *out, const struct findings *findings);
void findings_print_json(FILE *out, const struct findings *findings);

#endif
