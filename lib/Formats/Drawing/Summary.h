#ifndef HEADRACE_LIB_FORMATS_DRAWING_SUMMARY_H
#define HEADRACE_LIB_FORMATS_DRAWING_SUMMARY_H

#include "headrace/Formats/Drawing.h"

namespace headrace {

/// Makes a drawing small enough to read. Returns a sentence on what that left out, or nothing.
std::string summarize(Drawing &drawing);

} // namespace headrace

#endif
