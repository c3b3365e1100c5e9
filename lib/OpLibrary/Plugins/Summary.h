#ifndef HEADRACE_LIB_OPLIBRARY_PLUGINS_SUMMARY_H
#define HEADRACE_LIB_OPLIBRARY_PLUGINS_SUMMARY_H

#include "Schema.h"
#include "headrace/OpLibrary/Plugins.h"

namespace headrace::plugins {

/// Also checks the entry, and throws NodeError. `declared` lists attributes that it may not show.
OpSummary summarize(StringRef name, const ops::OpEntry &entry, ArrayRef<AttributeSpec> declared,
                    MLIRContext *context);

} // namespace headrace::plugins

#endif
