// RUN: headrace-opt %s --split-input-file --dfg-place='gpus=1 cpus=2' --dfg-optimize --dfg-partition | FileCheck %s

// The constant is not sent, and the CPU devices share a function.
// CHECK-LABEL: func.func @main.0
// CHECK-SAME:    dfg.device = "/task:0/device:CPU:0"
// CHECK:         %[[SIN:.+]] = dfg.unary sin
// CHECK-NEXT:    dfg.send %[[SIN]] to "/task:0/device:GPU:0" channel 0
// CHECK:         dfg.receive from "/task:0/device:GPU:0" channel 1 sizes(
// CHECK:         %[[COS:.+]] = dfg.unary cos
// CHECK-NEXT:    return %[[COS]]
// CHECK-LABEL: func.func @main.1
// CHECK-SAME:    dfg.device = "/task:0/device:GPU:0"
// CHECK:         dfg.constant
// CHECK:         dfg.receive from "/task:0/device:CPU:0" channel 0 sizes(
// CHECK:         %[[PRODUCT:.+]] = dfg.binary mul
// CHECK-NEXT:    dfg.send %[[PRODUCT]] to "/task:0/device:CPU:0" channel 1
// CHECK-NEXT:    return{{$}}
dfg.graph @main {
  %x = dfg.feed "x" {symbols = ["n"]} : tensor<?xf32>
  %c:2 = dfg.node "c" = "Const"() on "/cpu:0" {dtype = f32, value = dense<3.0> : tensor<f32>} : () -> tensor<*xf32>
  %a:2 = dfg.node "a" = "Sin"(%x) on "/cpu:0" {T = f32} : (tensor<?xf32>) -> tensor<*xf32>
  %b:2 = dfg.node "b" = "Mul"(%a#0, %c#0) on "/gpu:0" {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %y:2 = dfg.node "y" = "Cos"(%b#0) on "/cpu:1" {T = f32} : (tensor<*xf32>) -> tensor<*xf32>
  dfg.fetch "y" = %y#0 : tensor<*xf32>
}

// -----

// A variable is assigned on its own device, and only if the other's check has passed.
// CHECK-LABEL: func.func @main.0
// CHECK:         dfg.assert
// CHECK:         dfg.send %{{.+}} : tensor<i1>
// CHECK-NOT:     dfg.assign
// CHECK-LABEL: func.func @main.1
// CHECK:         %[[PASSED:.+]] = dfg.receive {{.*}} : tensor<i1>
// CHECK:         dfg.assert %[[PASSED]]
// CHECK-NEXT:    dfg.assign "v"
dfg.graph @main {
  %x = dfg.feed "x" : tensor<4xf32>
  %v:2 = dfg.node "v" = "VariableV2"() on "/gpu:0" {dtype = f32, shape = array<i64: 4>} : () -> tensor<*xf32>
  %ok:2 = dfg.node "ok" = "CheckNumerics"(%x) on "/cpu:0" {T = f32} : (tensor<4xf32>) -> tensor<*xf32>
  %set:2 = dfg.node "set" = "Assign"(%v#0, %x) after(%ok#1) on "/cpu:0" {T = f32} : (tensor<*xf32>, tensor<4xf32>) -> tensor<*xf32>
  dfg.fetch "^set" = %set#1 : !dfg.control
}
