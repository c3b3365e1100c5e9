#ifndef HEADRACE_LIB_OPLIBRARY_TENSORFLOW_FAMILIES_H
#define HEADRACE_LIB_OPLIBRARY_TENSORFLOW_FAMILIES_H

#include "headrace/OpLibrary/Ops.h"
#include "headrace/OpLibrary/Registry.h"

namespace headrace::ops::tensorflow {

void addActivations(Registry &registry);
void addArithmetic(Registry &registry);
void addBlocks(Registry &registry);
void addCollectives(Registry &registry);
void addContractions(Registry &registry);
void addDetection(Registry &registry);
void addEffects(Registry &registry);
void addEinsum(Registry &registry);
void addGradients(Registry &registry);
void addImages(Registry &registry);
void addLogic(Registry &registry);
void addMatrices(Registry &registry);
void addNormalizations(Registry &registry);
void addQuantization(Registry &registry);
void addRandom(Registry &registry);
void addRearrangements(Registry &registry);
void addReductions(Registry &registry);
void addScatters(Registry &registry);
void addSearches(Registry &registry);
void addShapes(Registry &registry);
void addSlices(Registry &registry);
void addSources(Registry &registry);
void addWindows(Registry &registry);
void addControlFlow(Registry &registry);
void addLists(Registry &registry);
void addVariables(Registry &registry);
void addOptimizers(Registry &registry);
void addDerivatives(Registry &registry);

inline void addAll(Registry &registry) {
  addActivations(registry);
  addArithmetic(registry);
  addBlocks(registry);
  addCollectives(registry);
  addContractions(registry);
  addDetection(registry);
  addEffects(registry);
  addEinsum(registry);
  addGradients(registry);
  addImages(registry);
  addLogic(registry);
  addMatrices(registry);
  addNormalizations(registry);
  addQuantization(registry);
  addRandom(registry);
  addRearrangements(registry);
  addReductions(registry);
  addScatters(registry);
  addSearches(registry);
  addShapes(registry);
  addSlices(registry);
  addSources(registry);
  addWindows(registry);
  addControlFlow(registry);
  addLists(registry);
  addVariables(registry);
  addOptimizers(registry);
  // Last, since it refers to the others.
  addDerivatives(registry);
}

} // namespace headrace::ops::tensorflow

#endif
