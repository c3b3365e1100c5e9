// RUN: headrace-opt %s --split-input-file --gpu-kernels --gpu-emit-kernels | FileCheck %s
// RUN: headrace-opt %s --split-input-file --gpu-kernels --gpu-kernels-to-llvm | FileCheck %s --check-prefix=NVVM

// CHECK-LABEL: @maps_vectors
// CHECK:         llvm.call @headrace.launch_on_device
// CHECK:       gpu.func @map_0{{.+}}host.index_bits = 32
// CHECK:         llvm.load {{.+}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK:         llvm.store {{.+}} {alignment = 16 : i64} : vector<4xf32>
// NVVM:        llvm.func @map_0{{.+}}nvvm.kernel
// NVVM:          llvm.call @__nv_expf
func.func @maps_vectors(%x: tensor<1000x6xf32>) -> tensor<1000x6xf32> {
  %y = dfg.unary exp %x : tensor<1000x6xf32>
  return %y : tensor<1000x6xf32>
}

// -----

// CHECK-LABEL: @has_wide_indices
// CHECK:       gpu.func @map_0{{.+}}host.index_bits = 64
func.func @has_wide_indices(%x: tensor<5000000000xi8>) -> tensor<5000000000xi8> {
  %y = dfg.unary neg %x : tensor<5000000000xi8>
  return %y : tensor<5000000000xi8>
}

// -----

// CHECK-LABEL:   @shuffles
// CHECK-COUNT-5:   gpu.shuffle xor
// CHECK-NOT:       gpu.barrier
// NVVM:            nvvm.shfl.sync bfly
func.func @shuffles(%x: tensor<8192x128xf32>) -> tensor<8192xf32> {
  %y = dfg.reduce add %x over [1] : tensor<8192x128xf32> to tensor<8192xf32>
  return %y : tensor<8192xf32>
}

// -----

// CHECK-LABEL: @transposes
// CHECK:         llvm.store {{.+}} : f32, !llvm.ptr<3>
// CHECK:         gpu.barrier
// CHECK:         llvm.load {{.+}} : !llvm.ptr<3> -> f32
func.func @transposes(%x: tensor<64x96xf32>) -> tensor<96x64xf32> {
  %y = dfg.transpose %x by [1, 0] : tensor<64x96xf32> to tensor<96x64xf32>
  return %y : tensor<96x64xf32>
}
