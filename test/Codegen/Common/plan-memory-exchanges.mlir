// RUN: headrace-opt %s --dfg-lower-exchanges --dfg-to-linalg --form-kernels --plan-memory | FileCheck %s

// The first tensor must outlast the second wait, so it is copied. The second is read where it is.
// CHECK-LABEL: @two_transfers
// CHECK:         host.call "headrace.receive 0
// CHECK:         host.copy
// CHECK:         host.call "headrace.receive 1
// CHECK-NOT:     host.copy
// CHECK:         return
func.func @two_transfers() -> tensor<4xf32> {
  %a = dfg.receive from "/task:1" channel 0 : tensor<4xf32>
  %b = dfg.receive from "/task:1" channel 1 : tensor<4xf32>
  %sine = dfg.unary sin %a : tensor<4xf32>
  %y = dfg.binary mul %sine, %b : tensor<4xf32>
  return %y : tensor<4xf32>
}
