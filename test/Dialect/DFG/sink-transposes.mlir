// RUN: headrace-opt %s --dfg-sink-transposes --dfg-dce | FileCheck %s

// CHECK-LABEL: func @meets_its_inverse
// CHECK-SAME: (%[[X:.*]]: tensor<?x5x6x3xf32>, %[[BIAS:.*]]: tensor<3xf32>,
// CHECK-NOT: dfg.transpose
// CHECK: %[[SPREAD:.*]] = dfg.broadcast %[[BIAS]] into [3]
// CHECK: %[[SUM:.*]] = dfg.binary add %[[X]], %[[SPREAD]] : tensor<?x5x6x3xf32>
// CHECK: %[[BOTH:.*]] = dfg.concat %[[SUM]], %[[X]] along 3
// CHECK: %[[PART:.*]] = dfg.slice %[[BOTH]] from [0, 1, 0, 2] by [1, 1, 2, 1]
// CHECK-NEXT: return %[[PART]]
func.func @meets_its_inverse(%x: tensor<?x5x6x3xf32>, %bias: tensor<3xf32>, %n: index) -> tensor<?x4x3x2xf32> {
  %first = dfg.transpose %x by [0, 3, 1, 2] : tensor<?x5x6x3xf32> to tensor<?x3x5x6xf32>
  %spread = dfg.broadcast %bias into [1] sizes(%n) : tensor<3xf32> to tensor<?x3x5x6xf32>
  %sum = dfg.binary add %first, %spread : tensor<?x3x5x6xf32>
  %both = dfg.concat %sum, %first along 1 : (tensor<?x3x5x6xf32>, tensor<?x3x5x6xf32>) -> tensor<?x6x5x6xf32>
  %part = dfg.slice %both from [0, 2, 1, 0] by [1, 1, 1, 2] sizes(%n) : tensor<?x6x5x6xf32> to tensor<?x2x4x3xf32>
  %last = dfg.transpose %part by [0, 2, 3, 1] : tensor<?x2x4x3xf32> to tensor<?x4x3x2xf32>
  return %last : tensor<?x4x3x2xf32>
}

// CHECK-LABEL: func @reduction_keeps_the_order_of_the_rest
// CHECK: %[[SUMS:.*]] = dfg.reduce add %arg0 over [1] : tensor<2x5x6x3xf32> to tensor<2x6x3xf32>
// CHECK: dfg.transpose %[[SUMS]] by [0, 2, 1]
func.func @reduction_keeps_the_order_of_the_rest(%x: tensor<2x5x6x3xf32>) -> tensor<2x3x6xf32> {
  %first = dfg.transpose %x by [0, 3, 1, 2] : tensor<2x5x6x3xf32> to tensor<2x3x5x6xf32>
  %sums = dfg.reduce add %first over [2] : tensor<2x3x5x6xf32> to tensor<2x3x6xf32>
  return %sums : tensor<2x3x6xf32>
}

// CHECK-LABEL: func @other_transposes_stay
// CHECK-NEXT: dfg.transpose
// CHECK-NEXT: dfg.unary
func.func @other_transposes_stay(%x: tensor<2x5x6x3xf32>) -> tensor<2x6x5x3xf32> {
  %heads = dfg.transpose %x by [0, 2, 1, 3] : tensor<2x5x6x3xf32> to tensor<2x6x5x3xf32>
  %y = dfg.unary exp %heads : tensor<2x6x5x3xf32>
  return %y : tensor<2x6x5x3xf32>
}
