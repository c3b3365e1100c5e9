// RUN: headrace-opt %s --split-input-file --dfg-to-linalg --gpu-narrow-operands | FileCheck %s

// CHECK-LABEL: @reads_halves
// CHECK-SAME:    (%[[X:.+]]: tensor<8x2xf16>)
// CHECK:         %[[W:.+]] = arith.constant dense<{{.+}}> : tensor<2x2xf16>
// CHECK:         linalg.generic {{.+}} ins(%[[X]], %[[W]] :
// CHECK-COUNT-2:   arith.extf
// CHECK-NEXT:      arith.mulf
func.func @reads_halves(%x: tensor<8x2xf16>) -> tensor<8x2xf32> {
  %a = dfg.cast %x : tensor<8x2xf16> to tensor<8x2xf32>
  %b = dfg.constant dense<[[0.5, 1.0], [2.0, 3.0]]> : tensor<2x2xf32>
  %y = dfg.dot %a, %b batch [] x [] contract [1] x [0] : (tensor<8x2xf32>, tensor<2x2xf32>) -> tensor<8x2xf32>
  return %y : tensor<8x2xf32>
}

// -----

// CHECK-LABEL: @keeps_weights_that_would_round
// CHECK:         linalg.generic {{.+}} : tensor<8x2xf32>, tensor<2x2xf32>)
func.func @keeps_weights_that_would_round(%x: tensor<8x2xf16>) -> tensor<8x2xf32> {
  %a = dfg.cast %x : tensor<8x2xf16> to tensor<8x2xf32>
  %b = dfg.constant dense<[[0.1, 1.0], [2.0, 3.0]]> : tensor<2x2xf32>
  %y = dfg.dot %a, %b batch [] x [] contract [1] x [0] : (tensor<8x2xf32>, tensor<2x2xf32>) -> tensor<8x2xf32>
  return %y : tensor<8x2xf32>
}
