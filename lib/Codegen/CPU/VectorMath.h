#ifndef HEADRACE_LIB_CODEGEN_CPU_VECTORMATH_H
#define HEADRACE_LIB_CODEGEN_CPU_VECTORMATH_H

#include "Common/Number.h"

namespace headrace::cpu {

using namespace codegen;

/// Calls the C library's `name` for each lane.
Number callLibm(StringRef name, ArrayRef<Number> arguments);
/// `usual`, unless some lane is `isRare`: then the C library computes them all.
Number orLibm(Number usual, Number isRare, StringRef name, ArrayRef<Number> arguments);

// These take float32, and are within a few units in the last place.
/// `hasScaling` allows AVX-512's instruction for a power of two.
Number approximateExp(Number x, bool hasScaling = false);
Number approximateExpm1(Number x);
Number approximateLog(Number x);
Number approximateLog1p(Number x);
Number approximateTanh(Number x);
Number approximateSin(Number x, bool isCos);
Number approximateErf(Number x);
Number approximateErfc(Number x);
Number approximateAtan2(Number y, Number x);
Number approximatePow(Number x, Number y);
Number computeFmod(Number x, Number y);

} // namespace headrace::cpu

#endif
