// RUN: headrace-opt %s --split-input-file --dfg-to-linalg --cpu-pack-weights="%{avx2}" --form-kernels \
// RUN:   --cpu-chain-kernels="%{avx2}" | FileCheck %s

// The scores exist only inside the chain, a few rows at a time.
// CHECK-LABEL: @attention
// CHECK-NOT:     tensor<4x256x256xf32>
// CHECK:         host.launch @rows_0(
// CHECK-NEXT:    return
// CHECK:       func.func private @rows_0
// CHECK:         host.launch @dot_
// CHECK:         host.launch @reduce_
// CHECK:         host.launch @dot_
func.func @attention(%q: tensor<4x256x32xf32>, %k: tensor<4x256x32xf32>, %v: tensor<4x256x32xf32>) -> tensor<4x256x32xf32> {
  %scores = dfg.dot %q, %k batch [0] x [0] contract [2] x [2] : (tensor<4x256x32xf32>, tensor<4x256x32xf32>) -> tensor<4x256x256xf32>
  %e = dfg.unary exp %scores : tensor<4x256x256xf32>
  %s = dfg.reduce add %e over [2] : tensor<4x256x256xf32> to tensor<4x256xf32>
  %b = dfg.broadcast %s into [0, 1] : tensor<4x256xf32> to tensor<4x256x256xf32>
  %p = dfg.binary div %e, %b : tensor<4x256x256xf32>
  %y = dfg.dot %p, %v batch [0] x [0] contract [2] x [1] : (tensor<4x256x256xf32>, tensor<4x256x32xf32>) -> tensor<4x256x32xf32>
  return %y : tensor<4x256x32xf32>
}

// -----

// CHECK-LABEL: @row_too_long_for_the_stack
// CHECK:         %[[E:.+]] = host.launch @map_0({{.+}} -> tensor<8x100000xf32>
// CHECK:         host.launch @rows_0(%[[E]])
func.func @row_too_long_for_the_stack(%x: tensor<8x100000xf32>) -> tensor<8xf32> {
  %e = dfg.unary exp %x : tensor<8x100000xf32>
  %s = dfg.reduce add %e over [1] : tensor<8x100000xf32> to tensor<8xf32>
  %b = dfg.broadcast %s into [0] : tensor<8xf32> to tensor<8x100000xf32>
  %p = dfg.binary div %e, %b : tensor<8x100000xf32>
  %y = dfg.reduce max %p over [1] : tensor<8x100000xf32> to tensor<8xf32>
  return %y : tensor<8xf32>
}
