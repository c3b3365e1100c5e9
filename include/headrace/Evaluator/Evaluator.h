#ifndef HEADRACE_EVALUATOR_EVALUATOR_H
#define HEADRACE_EVALUATOR_EVALUATOR_H

#include "headrace/Evaluator/Array.h"

#include <optional>

namespace headrace {

/// Whether `op` is a core op whose operands and result all have static shapes.
bool canEvaluate(Operation *op);

/// The slow, obvious implementation of the core ops. `op` must satisfy canEvaluate, or be a
/// `dfg.random_bits` of static size.
Array evaluate(Operation *op, ArrayRef<Array> operands);

/// Roughly, the number of elements that evaluating `op` reads.
double estimateWork(Operation *op);

/// The result of `op` if its operands are constants or broadcast constants, it takes a bounded
/// time, and it is no larger than `maxElements` or than the constants that it reads.
ElementsAttr foldToConstant(Operation *op, int64_t maxElements);

} // namespace headrace

#endif
