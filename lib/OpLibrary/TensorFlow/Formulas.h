#ifndef HEADRACE_LIB_OPLIBRARY_TENSORFLOW_FORMULAS_H
#define HEADRACE_LIB_OPLIBRARY_TENSORFLOW_FORMULAS_H

#include "headrace/OpLibrary/Ops.h"

// What an op and a gradient rule both compute.
namespace headrace::ops::tensorflow {

inline Tensor subtractLargest(Tensor logits) {
  return logits - reduce(BinaryKind::Max, logits, -1, /*keepDims=*/true);
}

inline Tensor softmax(Tensor logits) {
  Tensor weights = exp(subtractLargest(logits));
  return weights * (1 / sum(weights, -1, /*keepDims=*/true));
}

inline Tensor logSoftmax(Tensor logits) {
  Tensor shifted = subtractLargest(logits);
  return shifted - log(sum(exp(shifted), -1, /*keepDims=*/true));
}

// `y` is the forward op's result. For the first two, its input does as well.
inline Tensor reluGradient(Tensor dy, Tensor y) { return select(y > 0, dy, 0); }
inline Tensor relu6Gradient(Tensor dy, Tensor y) { return select((y > 0) & (y < 6), dy, 0); }
inline Tensor eluGradient(Tensor dy, Tensor y) { return select(y < 0, dy * (y + 1), dy); }
inline Tensor seluGradient(Tensor dy, Tensor y) {
  return dy * select(y < 0, y + 1.7580993408473768, 1.0507009873554805);
}
inline Tensor sigmoidGradient(Tensor dy, Tensor y) { return dy * y * (1 - y); }
inline Tensor rsqrtGradient(Tensor dy, Tensor y) { return -0.5 * (dy * y) * (y * y); }

} // namespace headrace::ops::tensorflow

#endif
