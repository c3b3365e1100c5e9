// RUN: headrace-opt %s --split-input-file --verify-diagnostics --dfg-to-linalg

func.func @missing_size(%x: tensor<4xf32>) {
  // expected-error @+1 {{expected 1 dynamic sizes, got 0}}
  %y = plugin.call "Op"(%x) with {} : (tensor<4xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @missing_type(%x: tensor<f32>, %d: tensor<f32>) {
  // expected-error @+1 {{expected 0 sizes and 2 types, got 0 and 1}}
  %y = plugin.launch "f"(%x) into(%d) sizes() with {} {types = ["float32"], errors = []}
      : (tensor<f32>) into (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @no_kernel(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{has no kernel; run plugin-select-kernels first}}
  %y = plugin.call "Op"(%x) with {} : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
