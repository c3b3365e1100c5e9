#ifndef HEADRACE_LIB_DRIVER_SIGNATURERESOLVER_H
#define HEADRACE_LIB_DRIVER_SIGNATURERESOLVER_H

#include "headrace/Driver/EntryPoints.h"
#include "headrace/Formats/Signatures.h"

namespace headrace {

/// As dfg::prune, for a boundary that may name keys of `signature`, and may leave out what that
/// states. `prepared` gets the aliases.
LogicalResult pruneBySignature(dfg::GraphOp graph, const ModelSignature &signature,
                               const dfg::Boundary &boundary, PreparedEntry &prepared);

} // namespace headrace

#endif
