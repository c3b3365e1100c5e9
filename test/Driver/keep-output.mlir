// A failure leaves the file that was there, even if it is the input. A success replaces it.
// RUN: rm -rf %t && mkdir %t && cp %s %t/m.mlir
// RUN: not headrace-translate --export-graphdef %s -o %t/m.mlir
// RUN: not headrace-opt %t/m.mlir --host-to-llvm -o=%t/m.mlir
// RUN: diff %s %t/m.mlir
// RUN: headrace-opt %t/m.mlir --canonicalize -o %t/m.mlir
// RUN: FileCheck %s < %t/m.mlir
// RUN: ls -A %t | count 1

// CHECK-LABEL: @main
// CHECK-NEXT:    return
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %unused = math.exp %x : tensor<2xf32>
  return %x : tensor<2xf32>
}
