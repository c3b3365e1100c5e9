// RUN: headrace-opt %s --split-input-file --verify-diagnostics --plan-memory | FileCheck %s

!t = tensor<64xf32>
func.func private @k(!t, !t) -> !t attributes {host.kernel}

// Tasks that may overlap each keep their own scratch tensor.
// CHECK-LABEL: @apart
// CHECK:         host.reserve %c512
func.func @apart(%x: !t) -> (!t, !t) {
  host.task 0 after []
  %e0 = tensor.empty() : !t
  %a = host.launch @k(%x) into %e0 : (!t) -> !t
  %e1 = tensor.empty() : !t
  %b = host.launch @k(%a) into %e1 : (!t) -> !t
  host.task 1 after []
  %e2 = tensor.empty() : !t
  %c = host.launch @k(%x) into %e2 : (!t) -> !t
  %e3 = tensor.empty() : !t
  %d = host.launch @k(%c) into %e3 : (!t) -> !t
  host.join
  return %b, %d : !t, !t
}

// CHECK-LABEL: @in_order
// CHECK:         host.reserve %c256
func.func @in_order(%x: !t) -> (!t, !t) {
  host.task 0 after []
  %e0 = tensor.empty() : !t
  %a = host.launch @k(%x) into %e0 : (!t) -> !t
  %e1 = tensor.empty() : !t
  %b = host.launch @k(%a) into %e1 : (!t) -> !t
  host.task 1 after [0]
  %e2 = tensor.empty() : !t
  %c = host.launch @k(%x) into %e2 : (!t) -> !t
  %e3 = tensor.empty() : !t
  %d = host.launch @k(%c) into %e3 : (!t) -> !t
  host.join
  return %b, %d : !t, !t
}

// In the order of the text the update comes last, but the other task may still be reading.
// CHECK-LABEL: @updates_what_another_reads
// CHECK:         host.task 2
// CHECK:         host.copy
func.func @updates_what_another_reads(%x: !t) -> (!t, !t) {
  host.task 0 after []
  %e0 = tensor.empty() : !t
  %a = host.launch @k(%x) into %e0 : (!t) -> !t
  host.task 1 after [0]
  %e1 = tensor.empty() : !t
  %b = host.launch @k(%a) into %e1 : (!t) -> !t
  host.task 2 after [0]
  %c = host.launch @k(%x) into %a : (!t) -> !t
  host.join
  return %b, %c : !t, !t
}

// -----

func.func @waits_for_a_later_task() {
  // expected-error @+1 {{expected number 0, after earlier tasks only}}
  host.task 0 after [1]
  host.task 1 after []
  host.join
  return
}
