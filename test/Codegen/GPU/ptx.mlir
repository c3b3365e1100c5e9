// REQUIRES: cuda
// RUN: headrace-compile %s --device cuda --emit ptx --signature map | FileCheck %s --check-prefix=MAP
// RUN: headrace-compile %s --device cuda --emit ptx --signature single | FileCheck %s --check-prefix=SINGLE --implicit-check-not=mma.sync
// RUN: headrace-compile %s --device cuda --emit ptx --signature single --precision tf32 | FileCheck %s --check-prefix=TF32
// RUN: headrace-compile %s --device cuda --emit ptx --signature half | FileCheck %s --check-prefix=HALF

// MAP: ld.global.{{v4.b32|v2.b64}}
// MAP: sqrt.rn.f32
// MAP: st.global.{{v4.b32|v2.b64}}
func.func @map(%x: tensor<4096xf32>) -> tensor<4096xf32> {
  %y = dfg.unary sqrt %x : tensor<4096xf32>
  return %y : tensor<4096xf32>
}

// SINGLE-DAG: cp.async.cg.shared.global
// SINGLE-DAG: ld.shared.{{v4.b32|v2.b64}}
// SINGLE-DAG: fma.rn.f32
// TF32-DAG:   cvt.rna.tf32.f32
// TF32-DAG:   mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32
func.func @single(%a: tensor<512x512xf32>, %b: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %y = dfg.dot %a, %b batch [] x [] contract [1] x [0] : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
  return %y : tensor<512x512xf32>
}

// HALF-DAG: cp.async.cg.shared.global
// HALF-DAG: cp.async.wait_group 2
// HALF-DAG: ldmatrix.sync.aligned.m8n8.x4.trans
// HALF-DAG: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
func.func @half(%x: tensor<512x512xf16>, %w: tensor<512x512xf16>) -> tensor<512x512xf32> {
  %a = dfg.cast %x : tensor<512x512xf16> to tensor<512x512xf32>
  %b = dfg.cast %w : tensor<512x512xf16> to tensor<512x512xf32>
  %y = dfg.dot %a, %b batch [] x [] contract [1] x [0] : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
  return %y : tensor<512x512xf32>
}
