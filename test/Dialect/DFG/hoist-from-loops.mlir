// RUN: headrace-opt %s --dfg-hoist-from-loops | FileCheck %s

// CHECK-LABEL: @invariant
// CHECK:         dfg.unary exp
// CHECK:         dfg.while
// CHECK:         dfg.binary add
func.func @invariant(%x: tensor<4xf32>, %c: tensor<i1>) -> tensor<4xf32> {
  %y = dfg.while %x : (tensor<4xf32>) -> tensor<4xf32> {
  ^bb0(%a: tensor<4xf32>):
    dfg.yield %c : tensor<i1>
  } do {
  ^bb0(%a: tensor<4xf32>):
    %e = dfg.unary exp %x : tensor<4xf32>
    %next = dfg.binary add %a, %e : tensor<4xf32>
    dfg.yield %next : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @input_projection
// CHECK:         %[[ALL:.+]] = dfg.dot {{.+}} (tensor<10x3xf32>, tensor<3x8xf32>) -> tensor<10x8xf32>
// CHECK:         dfg.while
// CHECK:         dfg.slice %[[ALL]] {{.+}} to tensor<1x8xf32>
// CHECK:         dfg.dot {{.+}} (tensor<1x8xf32>, tensor<8x8xf32>) -> tensor<1x8xf32>
func.func @input_projection(%xs: tensor<10x3xf32>, %w: tensor<11x8xf32>, %start: tensor<1xi32>, %state: tensor<1x8xf32>, %c: tensor<i1>) -> tensor<1x8xf32> {
  %one = dfg.constant dense<1> : tensor<1xi32>
  %y:2 = dfg.while %start, %state : (tensor<1xi32>, tensor<1x8xf32>) -> (tensor<1xi32>, tensor<1x8xf32>) {
  ^bb0(%i: tensor<1xi32>, %h: tensor<1x8xf32>):
    dfg.yield %c : tensor<i1>
  } do {
  ^bb0(%i: tensor<1xi32>, %h: tensor<1x8xf32>):
    %at = dfg.to_size %i[0] : tensor<1xi32>
    %x = dfg.slice %xs from [%at, 0] by [1, 1] : tensor<10x3xf32> to tensor<1x3xf32>
    %both = dfg.concat %x, %h along 1 : (tensor<1x3xf32>, tensor<1x8xf32>) -> tensor<1x11xf32>
    %next = dfg.dot %both, %w batch [] x [] contract [1] x [0] : (tensor<1x11xf32>, tensor<11x8xf32>) -> tensor<1x8xf32>
    %j = dfg.binary add %i, %one : tensor<1xi32>
    dfg.yield %j, %next : tensor<1xi32>, tensor<1x8xf32>
  }
  return %y#1 : tensor<1x8xf32>
}
