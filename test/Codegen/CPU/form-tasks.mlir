// RUN: headrace-opt %s --dfg-to-linalg --form-kernels --cpu-form-tasks='triple=x86_64-linux-gnu cpu=x86-64-v3' | FileCheck %s

!row = tensor<1x64xf32>
!matrix = tensor<64x64xf32>

// CHECK-LABEL: @two_towers
// CHECK:         host.task 0 after []
// CHECK-NEXT:    scf.while
// CHECK:         host.task 1 after []
// CHECK-NEXT:    scf.while
// CHECK:         host.task 2 after [0, 1]
// CHECK:         host.launch
// CHECK-NEXT:    host.join
func.func @two_towers(%x: !row, %v: !matrix, %w: !matrix, %c: tensor<i1>) -> !row {
  %a = dfg.while %x : (!row) -> !row {
  ^bb0(%h: !row):
    dfg.yield %c : tensor<i1>
  } do {
  ^bb0(%h: !row):
    %next = dfg.dot %h, %v batch [] x [] contract [1] x [0] : (!row, !matrix) -> !row
    dfg.yield %next : !row
  }
  %b = dfg.while %x : (!row) -> !row {
  ^bb0(%h: !row):
    dfg.yield %c : tensor<i1>
  } do {
  ^bb0(%h: !row):
    %next = dfg.dot %h, %w batch [] x [] contract [1] x [0] : (!row, !matrix) -> !row
    dfg.yield %next : !row
  }
  %y = dfg.binary add %a, %b : !row
  return %y : !row
}

// CHECK-LABEL: @tiny_branches
// CHECK-NOT:     host.task
// CHECK:         return
func.func @tiny_branches(%x: !row, %v: !matrix, %w: !matrix) -> (!row, !row) {
  %a = dfg.dot %x, %v batch [] x [] contract [1] x [0] : (!row, !matrix) -> !row
  %b = dfg.dot %x, %w batch [] x [] contract [1] x [0] : (!row, !matrix) -> !row
  return %a, %b : !row, !row
}

// Without the graph's edges, callbacks keep their order.
// CHECK-LABEL: @callbacks_in_order
// CHECK:         host.task 0 after []
// CHECK-NEXT:    host.call "first"
// CHECK-NEXT:    host.task 1 after [0]
// CHECK-NEXT:    host.call "second"
func.func @callbacks_in_order() {
  dfg.custom_call "first"() : () -> ()
  dfg.custom_call "second"() : () -> ()
  return
}

// Point 2 has no op, and point 3 follows point 0 through it.
// CHECK-LABEL: @callbacks_by_edges
// CHECK:         host.task 0 after []
// CHECK-NEXT:    host.call "first"
// CHECK-NEXT:    host.task 1 after []
// CHECK-NEXT:    host.call "free"
// CHECK-NEXT:    host.task 2 after [0]
// CHECK-NEXT:    host.call "last"
func.func @callbacks_by_edges() attributes {dfg.order = array<i32: 0, 0, 1, 0, 1, 2>} {
  dfg.custom_call "first"() : () -> () loc("first"(fused<{point = 0}>[unknown]))
  dfg.custom_call "free"() : () -> () loc("free"(fused<{point = 1}>[unknown]))
  dfg.custom_call "last"() : () -> () loc("last"(fused<{point = 3}>[unknown]))
  return
}
