// gpuring for C++17: owners for the handles of the C API, whose rules for threads, fork and
// options hold here too. The wrappers set struct_size. doc/cpp.md is the manual.
#ifndef GPURING_HPP
#define GPURING_HPP

#include "gpuring_batch.hpp"
#include "gpuring_call.hpp"
#include "gpuring_drive.hpp"
#include "gpuring_ring.hpp"
#include "gpuring_set.hpp"

#endif
