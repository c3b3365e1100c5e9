// The newer processor's variant is tried first, wherever --cpu lists it.
// RUN: headrace-compile %S/emit.mlir --target x86_64-linux-gnu --cpu x86-64-v3,x86-64-v4 --emit llvm | FileCheck %s -DNEWER=1 -DOLDER=0
// RUN: headrace-compile %S/emit.mlir --target x86_64-linux-gnu --cpu x86-64-v4,x86-64-v3 --emit llvm | FileCheck %s -DNEWER=0 -DOLDER=1
// These two differ only in extensions such as AVX-NE-CONVERT.
// RUN: headrace-compile %S/emit.mlir --target x86_64-linux-gnu --cpu alderlake,arrowlake --emit llvm | FileCheck %s -DNEWER=1 -DOLDER=0

// CHECK-LABEL: define internal i32 @main.invoke.0.dispatch(
// CHECK-NOT: call i32 @main.invoke
// CHECK: call i32 @main.invoke.[[NEWER]](
// CHECK: call i32 @main.invoke.[[OLDER]](
