// RUN: headrace-opt %s --dfg-canonicalize | FileCheck %s

// CHECK-LABEL: @merges_transposes
// CHECK-SAME:    (%[[X:.+]]: tensor
// CHECK-NEXT:    %[[Y:.+]] = dfg.transpose %[[X]] by [2, 1, 0]
// CHECK-NEXT:    return %[[Y]]
func.func @merges_transposes(%x: tensor<5x6x7xf32>) -> tensor<7x6x5xf32> {
  %a = dfg.transpose %x by [1, 0, 2] : tensor<5x6x7xf32> to tensor<6x5x7xf32>
  %b = dfg.transpose %a by [2, 0, 1] : tensor<6x5x7xf32> to tensor<7x6x5xf32>
  return %b : tensor<7x6x5xf32>
}

// CHECK-LABEL: @cancels_reshapes
// CHECK-SAME:    (%[[X:.+]]: tensor
// CHECK-NEXT:    return %[[X]]
func.func @cancels_reshapes(%x: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %a = dfg.reshape %x : tensor<4x8xf32> to tensor<32xf32>
  %b = dfg.reshape %a : tensor<32xf32> to tensor<4x8xf32>
  return %b : tensor<4x8xf32>
}

// CHECK-LABEL: @transpose_that_moves_nothing
// CHECK-NEXT:    %[[Y:.+]] = dfg.reshape
// CHECK-NEXT:    return %[[Y]]
func.func @transpose_that_moves_nothing(%x: tensor<1x8xf32>) -> tensor<8x1xf32> {
  %y = dfg.transpose %x by [1, 0] : tensor<1x8xf32> to tensor<8x1xf32>
  return %y : tensor<8x1xf32>
}

// CHECK-LABEL: @slices_the_piece
// CHECK-SAME:    %[[B:[^:]+]]: tensor<6xf32>)
// CHECK-NEXT:    %[[Y:.+]] = dfg.slice %[[B]] from [1] by [1]
// CHECK-NEXT:    return %[[Y]]
func.func @slices_the_piece(%a: tensor<4xf32>, %b: tensor<6xf32>) -> tensor<2xf32> {
  %joined = dfg.concat %a, %b along 0 : (tensor<4xf32>, tensor<6xf32>) -> tensor<10xf32>
  %y = dfg.slice %joined from [5] by [1] : tensor<10xf32> to tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: @keeps_slice_across_pieces
// CHECK-NEXT:    %[[JOINED:.+]] = dfg.concat
// CHECK-NEXT:    dfg.slice %[[JOINED]] from [3]
func.func @keeps_slice_across_pieces(%a: tensor<4xf32>, %b: tensor<6xf32>) -> tensor<2xf32> {
  %joined = dfg.concat %a, %b along 0 : (tensor<4xf32>, tensor<6xf32>) -> tensor<10xf32>
  %y = dfg.slice %joined from [3] by [1] : tensor<10xf32> to tensor<2xf32>
  return %y : tensor<2xf32>
}

// CHECK-LABEL: @keeps_slice_of_pieces_whose_sizes_only_add_up_to_a_constant
// CHECK-NEXT:    %[[JOINED:.+]] = dfg.concat
// CHECK-NEXT:    dfg.slice %[[JOINED]] from [1]
func.func @keeps_slice_of_pieces_whose_sizes_only_add_up_to_a_constant(
    %a: tensor<?xf32>, %b: tensor<?xf32>, %c: tensor<4xf32>) -> tensor<2xf32> {
  %joined = dfg.concat %a, %b, %c along 0 : (tensor<?xf32>, tensor<?xf32>, tensor<4xf32>) -> tensor<9xf32>
  %y = dfg.slice %joined from [1] by [1] : tensor<9xf32> to tensor<2xf32>
  return %y : tensor<2xf32>
}
