#ifndef HEADRACE_LIB_OPLIBRARY_ONNX_FAMILIES_H
#define HEADRACE_LIB_OPLIBRARY_ONNX_FAMILIES_H

#include "Library.h"

namespace headrace::ops::onnx {

void addActivations(Library &library);
void addArithmetic(Library &library);
void addAttention(Library &library);
void addContractions(Library &library);
void addControlFlow(Library &library);
void addGathers(Library &library);
void addLosses(Library &library);
void addNormalizations(Library &library);
void addQuantization(Library &library);
void addRearrangements(Library &library);
void addRecurrences(Library &library);
void addReductions(Library &library);
void addSampling(Library &library);
void addSearches(Library &library);
void addShapes(Library &library);
void addSignals(Library &library);
void addSources(Library &library);
void addWindows(Library &library);

inline void addAll(Registry &registry) {
  Library library(registry);
  addActivations(library);
  addArithmetic(library);
  addAttention(library);
  addContractions(library);
  addControlFlow(library);
  addGathers(library);
  addLosses(library);
  addNormalizations(library);
  addQuantization(library);
  addRearrangements(library);
  addRecurrences(library);
  addReductions(library);
  addSampling(library);
  addSearches(library);
  addShapes(library);
  addSignals(library);
  addSources(library);
  addWindows(library);
}

} // namespace headrace::ops::onnx

#endif
