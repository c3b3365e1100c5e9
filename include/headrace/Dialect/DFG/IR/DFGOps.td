#ifndef HEADRACE_DFG_OPS
#define HEADRACE_DFG_OPS

include "headrace/Dialect/DFG/IR/ContractionOps.td"
include "headrace/Dialect/DFG/IR/ControlFlowOps.td"
include "headrace/Dialect/DFG/IR/EffectOps.td"
include "headrace/Dialect/DFG/IR/ElementwiseOps.td"
include "headrace/Dialect/DFG/IR/ExchangeOps.td"
include "headrace/Dialect/DFG/IR/GradientOps.td"
include "headrace/Dialect/DFG/IR/GraphOps.td"
include "headrace/Dialect/DFG/IR/MovementOps.td"
include "headrace/Dialect/DFG/IR/ReductionOps.td"
include "headrace/Dialect/DFG/IR/SequentialOps.td"
include "headrace/Dialect/DFG/IR/SourceOps.td"
include "headrace/Dialect/DFG/IR/VariableOps.td"

#endif
