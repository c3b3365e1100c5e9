// RUN: headrace-opt %s --split-input-file --dfg-to-linalg --form-kernels --gpu-chain-kernels | FileCheck %s

// CHECK-LABEL: @normalizes_rows
// CHECK-NEXT:    tensor.empty
// CHECK-NEXT:    host.launch @rows_0(
// CHECK-NEXT:    return
// CHECK:       func.func private @rows_0
// CHECK:         host.launch @map_0{{.+}}host.row_loops = 1
// CHECK:         host.launch @reduce_1{{.+}}host.row_loops = 1
// CHECK:         host.launch @map_2{{.+}}host.row_loops = 1
func.func @normalizes_rows(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %e = dfg.unary exp %x : tensor<64x64xf32>
  %s = dfg.reduce add %e over [1] : tensor<64x64xf32> to tensor<64xf32>
  %b = dfg.broadcast %s into [0] : tensor<64xf32> to tensor<64x64xf32>
  %y = dfg.binary div %e, %b : tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}

// -----

// CHECK-LABEL: @needs_the_sums_of_other_rows
// CHECK-NOT:     @rows_
func.func @needs_the_sums_of_other_rows(%x: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %e = dfg.unary exp %x : tensor<64x64xf32>
  %s = dfg.reduce add %e over [1] : tensor<64x64xf32> to tensor<64xf32>
  %b = dfg.broadcast %s into [1] : tensor<64xf32> to tensor<64x64xf32>
  %y = dfg.binary div %e, %b : tensor<64x64xf32>
  return %y : tensor<64x64xf32>
}

// -----

// CHECK-LABEL: @stores_what_is_used_outside
// CHECK:         %[[E:.+]] = host.launch @map_0(
// CHECK:         host.launch @rows_0(%[[E]])
func.func @stores_what_is_used_outside(%x: tensor<64x64xf32>) -> (tensor<64x64xf32>, tensor<64x64xf32>) {
  %e = dfg.unary exp %x : tensor<64x64xf32>
  %s = dfg.reduce add %e over [1] : tensor<64x64xf32> to tensor<64xf32>
  %b = dfg.broadcast %s into [0] : tensor<64xf32> to tensor<64x64xf32>
  %y = dfg.binary div %e, %b : tensor<64x64xf32>
  return %y, %e : tensor<64x64xf32>, tensor<64x64xf32>
}
