// RUN: headrace-opt %s --split-input-file --verify-diagnostics --dfg-place='tasks=2 cpus=2 gpus=1' | FileCheck %s
// RUN: headrace-opt %s --split-input-file --dfg-place='soft' | FileCheck %s --check-prefix=SOFT

// CHECK: dfg.devices = ["/task:0/device:CPU:0", "/task:0/device:CPU:1", "/task:1/device:GPU:0"]
// CHECK-SAME: dfg.variable_devices = {free = "/task:0/device:CPU:0", pinned = "/task:0/device:CPU:1"}
// CHECK: "before" = {{.*}}/task:1/device:GPU:0
// CHECK: "after" = {{.*}}/task:1/device:GPU:0
// CHECK: "update" = {{.*}}/task:0/device:CPU:1
// CHECK: "apart" = {{.*}}/task:0/device:CPU:0
// SOFT: dfg.devices = ["/task:0/device:CPU:0"]
dfg.graph @main {
  %x:2 = dfg.node "x" = "Placeholder"() {dtype = f32} : () -> tensor<*xf32>
  %free:2 = dfg.node "free" = "VariableV2"() {dtype = f32} : () -> tensor<*xf32>
  %pinned:2 = dfg.node "pinned" = "VariableV2"() on "/cpu:1" {dtype = f32} : () -> tensor<*xf32>
  %before:2 = dfg.node "before" = "Neg"(%x#0) {T = f32} : (tensor<*xf32>) -> tensor<*xf32>
  %placed:2 = dfg.node "placed" = "Mul"(%before#0, %free#0) on "/job:worker/task:1/gpu:0" {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %after:2 = dfg.node "after" = "Neg"(%placed#0) {T = f32} : (tensor<*xf32>) -> tensor<*xf32>
  %update:2 = dfg.node "update" = "Assign"(%pinned#0, %after#0) {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %apart = dfg.node "apart" = "NoOp"() {} : () -> ()
}

// -----

// SOFT: "y" = {{.*}}/task:0/device:CPU:0
dfg.graph @main {
  // expected-error @+1 {{cannot place node 'y' on '/gpu:1': there is only 1 GPU device}}
  %y:2 = dfg.node "y" = "Placeholder"() on "/gpu:1" {dtype = f32} : () -> tensor<*xf32>
}
