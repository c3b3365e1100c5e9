// RUN: headrace-opt %s --cpu-winograd="%{avx2}" | FileCheck %s

#window = affine_map<(n, h, w, o, y, x, c) -> (n, h + y, w + x, c)>
#strided = affine_map<(n, h, w, o, y, x, c) -> (n, h * 2 + y, w * 2 + x, c)>
#filter = affine_map<(n, h, w, o, y, x, c) -> (y, x, c, o)>
#result = affine_map<(n, h, w, o, y, x, c) -> (n, h, w, o)>
#loops = ["parallel", "parallel", "parallel", "parallel", "reduction", "reduction", "reduction"]

// The input's patches, their products with the transformed weights, and the result.
// CHECK-LABEL: @many_channels
// CHECK:         %[[PATCHES:.+]] = linalg.generic {{.+}}block = array<i64: [[#PATCH:]], {{[46]}}, 1, 1, 1, 1>
// CHECK:         linalg.generic {{.+}}"reduction"]} ins(%[[PATCHES]],
// CHECK:         %[[Y:.+]] = linalg.generic {{.+}}block = array<i64: 1, [[#PATCH-2]], [[#PATCH-2]], 1>
// CHECK:         return %[[Y]]
func.func @many_channels(%x: tensor<1x56x56x128xf32>) -> tensor<1x54x54x128xf32> {
  %w = arith.constant dense<0.5> : tensor<3x3x128x128xf32>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<1x54x54x128xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<1x54x54x128xf32>) -> tensor<1x54x54x128xf32>
  %y = linalg.generic {indexing_maps = [#window, #filter, #result], iterator_types = #loops}
      ins(%x, %w : tensor<1x56x56x128xf32>, tensor<3x3x128x128xf32>) outs(%start : tensor<1x54x54x128xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<1x54x54x128xf32>
  return %y : tensor<1x54x54x128xf32>
}

// CHECK-LABEL: @keeps_strided
// CHECK-NOT:     block =
// CHECK:         return
func.func @keeps_strided(%x: tensor<1x56x56x128xf32>) -> tensor<1x27x27x128xf32> {
  %w = arith.constant dense<0.5> : tensor<3x3x128x128xf32>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<1x27x27x128xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<1x27x27x128xf32>) -> tensor<1x27x27x128xf32>
  %y = linalg.generic {indexing_maps = [#strided, #filter, #result], iterator_types = #loops}
      ins(%x, %w : tensor<1x56x56x128xf32>, tensor<3x3x128x128xf32>) outs(%start : tensor<1x27x27x128xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<1x27x27x128xf32>
  return %y : tensor<1x27x27x128xf32>
}

// CHECK-LABEL: @keeps_few_channels
// CHECK-NOT:     block =
// CHECK:         return
func.func @keeps_few_channels(%x: tensor<1x56x56x3xf32>) -> tensor<1x54x54x4xf32> {
  %w = arith.constant dense<0.5> : tensor<3x3x3x4xf32>
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<1x54x54x4xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<1x54x54x4xf32>) -> tensor<1x54x54x4xf32>
  %y = linalg.generic {indexing_maps = [#window, #filter, #result], iterator_types = #loops}
      ins(%x, %w : tensor<1x56x56x3xf32>, tensor<3x3x3x4xf32>) outs(%start : tensor<1x54x54x4xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<1x54x54x4xf32>
  return %y : tensor<1x54x54x4xf32>
}

// CHECK-LABEL: @transforms_computed_weights
// CHECK:         linalg.generic {{.+}} outs({{.+}} : tensor<{{[46]x[46]}}x128x128xf32>) {{.+}}block =
func.func @transforms_computed_weights(%x: tensor<1x56x56x128xf32>, %w: tensor<3x3x128x128xf32>) -> tensor<1x54x54x128xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<1x54x54x128xf32>
  %start = linalg.fill ins(%zero : f32) outs(%empty : tensor<1x54x54x128xf32>) -> tensor<1x54x54x128xf32>
  %y = linalg.generic {indexing_maps = [#window, #filter, #result], iterator_types = #loops}
      ins(%x, %w : tensor<1x56x56x128xf32>, tensor<3x3x128x128xf32>) outs(%start : tensor<1x54x54x128xf32>) {
  ^bb0(%a: f32, %b: f32, %sum: f32):
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<1x54x54x128xf32>
  return %y : tensor<1x54x54x128xf32>
}
