// RUN: headrace-opt %s --cse | FileCheck %s
// RUN: headrace-opt %s --dfg-cse | FileCheck %s --implicit-check-not=dfg.hash

// CHECK-LABEL: @merges_ops_of_different_nodes
// CHECK-NEXT:    %[[Y:.+]] = dfg.unary exp
// CHECK-NEXT:    return %[[Y]], %[[Y]]
func.func @merges_ops_of_different_nodes(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a = dfg.unary exp %x : tensor<4xf32> loc("a")
  %b = dfg.unary exp %x : tensor<4xf32> loc("b")
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @keeps_draws_apart
// CHECK-NEXT:    %[[A:.+]], %{{.+}} = dfg.random_draw
// CHECK-NEXT:    %[[B:.+]], %{{.+}} = dfg.random_draw
// CHECK-NEXT:    return %[[A]], %[[B]]
func.func @keeps_draws_apart() -> (tensor<i64>, tensor<i64>) {
  %a:2 = dfg.random_draw : tensor<i64>
  %b:2 = dfg.random_draw : tensor<i64>
  return %a#0, %b#0 : tensor<i64>, tensor<i64>
}

// CHECK-LABEL: @keeps_assertions
// CHECK-COUNT-2: dfg.assert
func.func @keeps_assertions(%ok: i1) {
  %a = dfg.assert %ok, "must hold" : i1
  %b = dfg.assert %ok, "must hold" : i1
  return
}

// CHECK-LABEL: @merges_branches_on_values_that_are_merged
// CHECK:         %[[SAME:.+]] = scf.if
// CHECK:           dfg.unary neg
// CHECK:         %[[OTHER:.+]] = scf.if
// CHECK:           dfg.unary abs
// CHECK:         return %[[SAME]], %[[SAME]], %[[OTHER]]
!t = tensor<4xf32>
func.func @merges_branches_on_values_that_are_merged(%taken: i1, %x: !t) -> (!t, !t, !t) {
  %a = dfg.unary exp %x : !t
  %b = dfg.unary exp %x : !t
  %first = scf.if %taken -> !t {
    %y = dfg.unary neg %a : !t
    scf.yield %y : !t
  } else {
    scf.yield %x : !t
  }
  %second = scf.if %taken -> !t {
    %y = dfg.unary neg %b : !t
    scf.yield %y : !t
  } else {
    scf.yield %x : !t
  }
  %third = scf.if %taken -> !t {
    %y = dfg.unary abs %a : !t
    scf.yield %y : !t
  } else {
    scf.yield %x : !t
  }
  return %first, %second, %third : !t, !t, !t
}
