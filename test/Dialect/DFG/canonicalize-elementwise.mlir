// RUN: headrace-opt %s --dfg-canonicalize | FileCheck %s

// CHECK-LABEL: @drops_times_one
// CHECK-SAME:    (%[[X:.+]]: tensor
// CHECK-NEXT:    return %[[X]]
func.func @drops_times_one(%x: tensor<4xf32>) -> tensor<4xf32> {
  %one = dfg.constant dense<1.0> : tensor<4xf32>
  %y = dfg.binary mul %one, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @drops_plus_negative_zero
// CHECK-SAME:    (%[[X:.+]]: tensor
// CHECK-NEXT:    return %[[X]]
func.func @drops_plus_negative_zero(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = dfg.constant dense<-0.0> : tensor<4xf32>
  %y = dfg.binary add %x, %zero : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -0.0 + 0.0 is 0.0.
// CHECK-LABEL: @keeps_plus_zero
// CHECK:         %[[Y:.+]] = dfg.binary add
// CHECK-NEXT:    return %[[Y]]
func.func @keeps_plus_zero(%x: tensor<4xf32>) -> tensor<4xf32> {
  %zero = dfg.constant dense<0.0> : tensor<4xf32>
  %y = dfg.binary add %x, %zero : tensor<4xf32>
  return %y : tensor<4xf32>
}

// Both are NaN for an infinity.
// CHECK-LABEL: @keeps_what_looks_like_zero
// CHECK:         %[[DIFFERENCE:.+]] = dfg.binary sub
// CHECK:         %[[PRODUCT:.+]] = dfg.binary mul
// CHECK-NEXT:    return %[[DIFFERENCE]], %[[PRODUCT]]
func.func @keeps_what_looks_like_zero(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %zero = dfg.constant dense<0.0> : tensor<4xf32>
  %difference = dfg.binary sub %x, %x : tensor<4xf32>
  %product = dfg.binary mul %x, %zero : tensor<4xf32>
  return %difference, %product : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @drops_double_negation
// CHECK-SAME:    (%[[X:.+]]: tensor
// CHECK-NEXT:    return %[[X]]
func.func @drops_double_negation(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = dfg.unary neg %x : tensor<4xf32>
  %b = dfg.unary neg %a : tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: @drops_cast_through_wider_type
// CHECK-SAME:    (%[[X:.+]]: tensor
// CHECK-NEXT:    return %[[X]]
func.func @drops_cast_through_wider_type(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = dfg.cast %x : tensor<4xf32> to tensor<4xf64>
  %b = dfg.cast %a : tensor<4xf64> to tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: @keeps_cast_through_narrower_type
// CHECK-COUNT-2: dfg.cast
func.func @keeps_cast_through_narrower_type(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = dfg.cast %x : tensor<4xf32> to tensor<4xf16>
  %b = dfg.cast %a : tensor<4xf16> to tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: @multiplies_out_square
// CHECK-SAME:    (%[[X:.+]]: tensor
// CHECK-NEXT:    %[[Y:.+]] = dfg.binary mul %[[X]], %[[X]]
// CHECK-NEXT:    return %[[Y]]
func.func @multiplies_out_square(%x: tensor<4xf32>) -> tensor<4xf32> {
  %two = dfg.constant dense<2.0> : tensor<4xf32>
  %y = dfg.binary pow %x, %two : tensor<4xf32>
  return %y : tensor<4xf32>
}

// CHECK-LABEL: @computes_before_broadcast
// CHECK-SAME:    (%[[X:.+]]: tensor
// CHECK-NEXT:    %[[EXP:.+]] = dfg.unary exp %[[X]] : tensor<8xf32>
// CHECK-NEXT:    dfg.broadcast %[[EXP]] into [1]
func.func @computes_before_broadcast(%x: tensor<8xf32>) -> tensor<4x8xf32> {
  %a = dfg.broadcast %x into [1] : tensor<8xf32> to tensor<4x8xf32>
  %b = dfg.unary exp %a : tensor<4x8xf32>
  return %b : tensor<4x8xf32>
}

// CHECK-LABEL: @divides_exactly_unless_a_smooth_function_follows
// CHECK:         %[[SCALED:.+]] = dfg.binary mul
// CHECK:         dfg.unary tanh %[[SCALED]]
// CHECK:         %[[EXACT:.+]] = dfg.binary div
// CHECK:         dfg.unary floor %[[EXACT]]
func.func @divides_exactly_unless_a_smooth_function_follows(%x: tensor<4xf32>, %y: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %three = dfg.constant dense<3.0> : tensor<4xf32>
  %a = dfg.binary div %x, %three : tensor<4xf32>
  %smooth = dfg.unary tanh %a : tensor<4xf32>
  %b = dfg.binary div %y, %three : tensor<4xf32>
  %stepped = dfg.unary floor %b : tensor<4xf32>
  return %smooth, %stepped : tensor<4xf32>, tensor<4xf32>
}
