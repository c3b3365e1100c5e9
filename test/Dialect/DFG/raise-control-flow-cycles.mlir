// RUN: headrace-opt %s --split-input-file --verify-diagnostics --dfg-raise-control-flow --dfg-expand

dfg.graph @cycle_in_a_predicate {
  %x = dfg.feed "x" : tensor<f32>
  // expected-error @+1 {{the graph has a cycle}}
  %a:2 = dfg.node "a" = "Identity"(%b#0) : (tensor<*xi1>) -> tensor<*xi1>
  %b:2 = dfg.node "b" = "Identity"(%a#0) : (tensor<*xi1>) -> tensor<*xi1>
  %s:3 = dfg.node "s" = "Switch"(%x, %a#0) : (tensor<f32>, tensor<*xi1>) -> (tensor<*xf32>, tensor<*xf32>)
  dfg.fetch "s" = %s#0 : tensor<*xf32>
}

// -----

dfg.graph @cycle_in_a_branch {
  %x = dfg.feed "x" : tensor<f32>
  %p = dfg.feed "p" : tensor<i1>
  %s:3 = dfg.node "s" = "Switch"(%x, %p) : (tensor<f32>, tensor<i1>) -> (tensor<*xf32>, tensor<*xf32>)
  // expected-error @+1 {{the graph has a cycle}}
  %a:2 = dfg.node "a" = "Add"(%b#0, %s#1) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %b:2 = dfg.node "b" = "Add"(%a#0, %s#1) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  %m:3 = dfg.node "m" = "Merge"(%a#0, %s#0) {N = 2} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>, tensor<*xi32>)
  dfg.fetch "m" = %m#0 : tensor<*xf32>
}
