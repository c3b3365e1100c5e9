// RUN: headrace-opt %s --split-input-file --verify-diagnostics --dfg-expand

// expected-error @+1 {{fetches nothing; run dfg-prune first}}
dfg.graph @not_pruned {
  %init = dfg.node "init" = "NoOp"() : () -> ()
}

// -----

// expected-error-re @+1 {{the outputs need unsupported ops: First{{.+}}Second}}
dfg.graph @lists_every_unsupported_op {
  %a:2 = dfg.node "a" = "First"() : () -> tensor<*xf32>
  %b:2 = dfg.node "b" = "Second"(%a#0) : (tensor<*xf32>) -> tensor<*xf32>
  dfg.fetch "b" = %b#0 : tensor<*xf32>
}

// -----

dfg.graph @cycle {
  // expected-error @+1 {{the graph has a cycle}}
  %a:2 = dfg.node "a" = "Neg"(%a#0) {T = f32} : (tensor<*xf32>) -> tensor<*xf32>
  dfg.fetch "a" = %a#0 : tensor<*xf32>
}

// -----

dfg.graph @input_count {
  %x = dfg.feed "x" : tensor<4xf32>
  // expected-error @+1 {{node 'y' (Sub): expected 2 inputs, got 1}}
  %y:2 = dfg.node "y" = "Sub"(%x) {T = f32} : (tensor<4xf32>) -> tensor<*xf32>
  dfg.fetch "y" = %y#0 : tensor<*xf32>
}

// -----

dfg.graph @input_type {
  %x = dfg.feed "x" : tensor<4xi32>
  // expected-error @+1 {{node 'y' (Neg): expected float32 for input 0, got int32}}
  %y:2 = dfg.node "y" = "Neg"(%x) {T = f32} : (tensor<4xi32>) -> tensor<*xf32>
  dfg.fetch "y" = %y#0 : tensor<*xf32>
}

// -----

dfg.graph @shapes_do_not_fit {
  %x = dfg.feed "x" : tensor<4x8xf32>
  // expected-error-re @+1 {{node 'y' (MatMul): {{.*}}[4, 8] and [4, 8]}}
  %y:2 = dfg.node "y" = "MatMul"(%x, %x) {T = f32} : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<*xf32>
  dfg.fetch "y" = %y#0 : tensor<*xf32>
}

// -----

dfg.graph @switch_without_outputs {
  %p = dfg.feed "p" : tensor<i1>
  // expected-error @+1 {{expected an output for each of its two sides}}
  %s = dfg.node "s" = "Switch"(%p, %p) : (tensor<i1>, tensor<i1>) -> ()
  dfg.fetch "^s" = %s : !dfg.control
}

// -----

dfg.graph @lowest_padding {
  %x = dfg.feed "x" : tensor<2xf32>
  %p:2 = dfg.node "p" = "Const"() {value = dense<[[-9223372036854775808, 1]]> : tensor<1x2xi64>} : () -> tensor<*xi64>
  // expected-error @+1 {{a padding of -2^63 is out of range}}
  %y:2 = dfg.node "y" = "Pad"(%x, %p#0) : (tensor<2xf32>, tensor<*xi64>) -> tensor<*xf32>
  dfg.fetch "y" = %y#0 : tensor<*xf32>
}

// -----

dfg.graph @size_beyond_int32 {
  %x = dfg.feed "x" : tensor<65536x32768xui8>
  // expected-error @+1 {{the size does not fit int32; set out_type to int64}}
  %y:2 = dfg.node "y" = "Size"(%x) : (tensor<65536x32768xui8>) -> tensor<*xi32>
  dfg.fetch "y" = %y#0 : tensor<*xi32>
}

// -----

dfg.graph @shape_beyond_int32 {
  %x = dfg.feed "x" : tensor<2147483648xui8>
  // expected-error @+1 {{the size does not fit int32; set out_type to int64}}
  %y:2 = dfg.node "y" = "Shape"(%x) : (tensor<2147483648xui8>) -> tensor<*xi32>
  dfg.fetch "y" = %y#0 : tensor<*xi32>
}
