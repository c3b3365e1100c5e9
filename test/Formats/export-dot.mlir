// RUN: headrace-translate --export-dot %s --split-input-file | FileCheck %s

// CHECK-LABEL: digraph
// CHECK:         [[INIT:n[0-9]+]] [label="say \"go\"\nNoOp"];
// CHECK-NEXT:    [[DONE:n[0-9]+]] [label="done\nNoOp"];
// CHECK-NEXT:    [[INIT]] -> [[DONE]] [style=dashed];
dfg.graph @nodes {
  %init = dfg.node "say \"go\"" = "NoOp"() : () -> ()
  %done = dfg.node "done" = "NoOp"() after(%init) : () -> ()
}

// -----

// Scopes nest within a device. The shapes are inferred, up to the op that is unknown.
// CHECK-LABEL: digraph
// CHECK:         [[X:n[0-9]+]] [shape=ellipse, label="x\nPlaceholder"];
// CHECK:         subgraph cluster_0 {
// CHECK-NEXT:      graph [label="/gpu:0"
// CHECK-NEXT:      subgraph cluster_1 {
// CHECK-NEXT:        graph [label="net"
// CHECK-NEXT:        [[ODD:n[0-9]+]] [label="net/odd\nUnheardOf"];
// CHECK-NEXT:        subgraph cluster_2 {
// CHECK-NEXT:          graph [label="first"
// CHECK-NEXT:          [[RELU:n[0-9]+]] [label="net/first/relu\nRelu"];
// CHECK:         [[X]] -> [[RELU]] [label="[?, 3]"];
// CHECK-NEXT:    [[RELU]] -> [[ODD]] [label="[?, 3]"];
// CHECK-NEXT:    [[ODD]] -> n{{[0-9]+}};
dfg.graph @clusters {
  %x:2 = dfg.node "x" = "Placeholder"() {dtype = f32, shape = array<i64: -1, 3>} : () -> tensor<*xf32>
  %a:2 = dfg.node "net/first/relu" = "Relu"(%x#0) on "/gpu:0" {T = f32} : (tensor<*xf32>) -> tensor<*xf32>
  %b:2 = dfg.node "net/odd" = "UnheardOf"(%a#0) on "/gpu:0" : (tensor<*xf32>) -> tensor<*xf32>
  %y:2 = dfg.node "y" = "Neg"(%b#0) {T = f32} : (tensor<*xf32>) -> tensor<*xf32>
}

// -----

// A core op takes its scope from its location.
// CHECK-LABEL: digraph
// CHECK:         [[X:n[0-9]+]] [shape=ellipse, label="x"];
// CHECK-NEXT:    [[Y:n[0-9]+]] [shape=ellipse, label="y"];
// CHECK:           graph [label="layer"
// CHECK-NEXT:      [[EXP:n[0-9]+]] [label="exp\nlayer/Exp"];
// CHECK:         [[X]] -> [[EXP]] [label="[4, 8]"];
// CHECK-NEXT:    [[EXP]] -> [[Y]] [label="[4, 8]"];
func.func @core_ops(%x: tensor<4x8xf32> {dfg.name = "x"}) -> (tensor<4x8xf32> {dfg.name = "y"}) {
  %y = dfg.unary exp %x : tensor<4x8xf32> loc("layer/Exp")
  return %y : tensor<4x8xf32>
}

// -----

// A planned program shows its launches, and none of its offsets.
// CHECK-LABEL: digraph
// CHECK:         [[X:n[0-9]+]] [shape=ellipse, label="argument 0"];
// CHECK-NEXT:    [[FIRST:n[0-9]+]] [label="map_0"];
// CHECK-NEXT:    [[RESULT:n[0-9]+]] [shape=ellipse, label="result 0"];
// CHECK-NEXT:    [[X]] -> [[FIRST]] [label="[4]"];
// CHECK-NEXT:    [[FIRST]] -> [[RESULT]] [label="[2, 2]"];
// CHECK-NEXT:  }
func.func @planned(%x: tensor<4xf32>) -> tensor<2x2xf32> {
  %c0 = arith.constant 0 : index
  host.reserve %c0
  %place = host.workspace at %c0 : tensor<4xf32>
  %y = host.launch @map_0(%x) into %place : (tensor<4xf32>) -> tensor<4xf32>
  %view = host.view %y : tensor<4xf32> to tensor<2x2xf32>
  return %view : tensor<2x2xf32>
}
