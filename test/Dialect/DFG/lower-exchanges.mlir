// RUN: headrace-opt %s --dfg-lower-exchanges | FileCheck %s

// Both collectives start, and the sine is computed, before the first wait.
// CHECK-LABEL: @overlaps
// CHECK:         %[[FIRST:.+]] = dfg.custom_call "headrace.all_reduce add"(%arg0)
// CHECK-NEXT:    %[[SECOND:.+]] = dfg.custom_call "headrace.broadcast 1"(%arg1)
// CHECK-NEXT:    dfg.unary sin
// CHECK-NEXT:    dfg.custom_call "headrace.wait"(%[[SECOND]])
// CHECK:         dfg.binary mul
// CHECK-NEXT:    dfg.custom_call "headrace.wait"(%[[FIRST]])
func.func @overlaps(%a: tensor<4xf32>, %b: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %sum = dfg.all_reduce add %a : tensor<4xf32>
  %shared = dfg.rank_broadcast %b from 1 : tensor<4xf32>
  %sine = dfg.unary sin %a : tensor<4xf32>
  %product = dfg.binary mul %sine, %shared : tensor<4xf32>
  return %sum, %product : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @gathers
// CHECK:         %[[ALL:.+]]:3 = dfg.custom_call "headrace.wait"
// CHECK:         dfg.sized %{{.+}} sizes(%[[ALL]]#1) : tensor<?x2xi32> to tensor<?x2xi32>
func.func @gathers(%x: tensor<3x2xi32>) -> tensor<?x2xi32> {
  %all, %rows = dfg.all_gather %x : tensor<3x2xi32> to tensor<?x2xi32>
  %y = dfg.sized %all sizes(%rows) : tensor<?x2xi32> to tensor<?x2xi32>
  return %y : tensor<?x2xi32>
}

// CHECK-LABEL: @transfers
// CHECK:         dfg.custom_call "headrace.send 1 /task:1/device:CPU:0"(%arg0)
// CHECK-NEXT:    dfg.custom_call "headrace.receive 0 /task:1/device:CPU:0"()
// CHECK:         dfg.assert %{{.+}}, "its result on /task:1/device:CPU:0 has another shape
func.func @transfers(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = dfg.receive from "/task:1/device:CPU:0" channel 0 : tensor<4xf32>
  dfg.send %x to "/task:1/device:CPU:0" channel 1 : tensor<4xf32>
  return %y : tensor<4xf32>
}
