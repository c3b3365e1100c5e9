; What compiled models call to reach their context. Each object gets a private copy, so that it
; needs no library. The numbers are those of headrace-c/abi.h.
; It serves 32-bit targets too, so it states no offsets, and writes a size_t as a ptr.

; size, abi_version, runtime, user_data, parallel_for (4), allocate (5), release (6), workspace (7),
; workspace_size (8), is_cancelled (9), next_random_run (10), trace (11), variables (12), session,
; call_host (14), device (15), run_graph (16)
%context = type { i32, i32, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr, ptr,
                  ptr }
; A block and its capacity. The function that holds the slot owns the block unless that is zero.
%slot = type { ptr, i64 }

@headrace.null_context = private unnamed_addr constant %context
    { i32 ptrtoint (ptr getelementptr (%context, ptr null, i32 1) to i32),
      i32 3, ptr null, ptr null, ptr null, ptr null, ptr null, ptr null, ptr null, ptr null,
      ptr null, ptr null, ptr null, ptr null, ptr null, ptr null, ptr null }
; Exports.cpp defines the descriptor.
@headrace.model = external constant i8

; Platform.cpp defines these.
declare ptr @headrace.heap_allocate(i64)
declare void @headrace.heap_release(ptr)

define ptr @headrace.context(ptr %given) alwaysinline {
  %is_null = icmp eq ptr %given, null
  %context = select i1 %is_null, ptr @headrace.null_context, ptr %given
  ret ptr %context
}

; Whether the context is large enough to hold the pointer at the address %field.
define i1 @headrace.holds(ptr %context, ptr %field) alwaysinline {
  %size = load i32, ptr %context
  %end = getelementptr ptr, ptr %field, i32 1
  %end.number = ptrtoint ptr %end to i32
  %start.number = ptrtoint ptr %context to i32
  %needed = sub i32 %end.number, %start.number
  %holds = icmp uge i32 %size, %needed
  ret i1 %holds
}

define i32 @headrace.begin(ptr %context) {
  %version.address = getelementptr %context, ptr %context, i64 0, i32 1
  %version = load i32, ptr %version.address
  %last.address = getelementptr %context, ptr %context, i64 0, i32 14
  %is_whole = call i1 @headrace.holds(ptr %context, ptr %last.address)
  %has_version = icmp uge i32 %version, 1
  %is_valid = and i1 %is_whole, %has_version
  br i1 %is_valid, label %valid, label %invalid
invalid:
  ret i32 2
valid:
  %ask.address = getelementptr %context, ptr %context, i64 0, i32 9
  %ask = load ptr, ptr %ask.address
  %cannot_ask = icmp eq ptr %ask, null
  br i1 %cannot_ask, label %proceed, label %check
check:
  %answer = call i32 %ask(ptr %context)
  %is_cancelled = icmp ne i32 %answer, 0
  %status = select i1 %is_cancelled, i32 5, i32 0
  ret i32 %status
proceed:
  ret i32 0
}

define void @headrace.empty_slot(ptr %context, ptr %slot) {
  %block = load ptr, ptr %slot
  %capacity.address = getelementptr %slot, ptr %slot, i64 0, i32 1
  %capacity = load i64, ptr %capacity.address
  store i64 0, ptr %capacity.address
  %is_owned = icmp ne i64 %capacity, 0
  br i1 %is_owned, label %owned, label %done
owned:
  %release.address = getelementptr %context, ptr %context, i64 0, i32 6
  %release = load ptr, ptr %release.address
  %uses_heap = icmp eq ptr %release, null
  br i1 %uses_heap, label %heap, label %custom
heap:
  call void @headrace.heap_release(ptr %block)
  ret void
custom:
  call void %release(ptr %context, ptr %block)
  ret void
done:
  ret void
}

define void @headrace.release(ptr %context, ptr %slots, i64 %count) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %slot = getelementptr %slot, ptr %slots, i64 %i
  call void @headrace.empty_slot(ptr %context, ptr %slot)
  %next = add i64 %i, 1
  %has_more = icmp ult i64 %next, %count
  br i1 %has_more, label %loop, label %done
done:
  ret void
}

define i32 @headrace.grow(ptr %context, ptr %slot, i64 %bytes) {
  %capacity.address = getelementptr %slot, ptr %slot, i64 0, i32 1
  %capacity = load i64, ptr %capacity.address
  %fits = icmp ult i64 %bytes, %capacity
  br i1 %fits, label %kept, label %replace
kept:
  ret i32 0
replace:
  call void @headrace.empty_slot(ptr %context, ptr %slot)
  %size_max = ptrtoint ptr inttoptr (i64 -1 to ptr) to i64
  %ptrdiff_max = lshr i64 %size_max, 1
  %is_addressable = icmp ult i64 %bytes, %ptrdiff_max
  br i1 %is_addressable, label %obtain, label %too_large
too_large:
  ret i32 1
obtain:
  %last = or i64 %bytes, 63
  %rounded = add i64 %last, 1
  %allocate.address = getelementptr %context, ptr %context, i64 0, i32 5
  %allocate = load ptr, ptr %allocate.address
  %uses_heap = icmp eq ptr %allocate, null
  br i1 %uses_heap, label %heap, label %custom
heap:
  %from_heap = call ptr @headrace.heap_allocate(i64 %rounded)
  br label %store
custom:
  %rounded.size_t = inttoptr i64 %rounded to ptr
  %from_context = call ptr %allocate(ptr %context, ptr %rounded.size_t)
  br label %store
store:
  %block = phi ptr [ %from_heap, %heap ], [ %from_context, %custom ]
  %failed = icmp eq ptr %block, null
  %owned = select i1 %failed, i64 0, i64 %rounded
  store ptr %block, ptr %slot
  store i64 %owned, ptr %capacity.address
  %status = zext i1 %failed to i32
  ret i32 %status
}

define i32 @headrace.reserve(ptr %context, ptr %slot, i64 %bytes) {
  %given.address = getelementptr %context, ptr %context, i64 0, i32 7
  %given = load ptr, ptr %given.address
  %is_missing = icmp eq ptr %given, null
  br i1 %is_missing, label %allocate, label %borrow
allocate:
  %allocated = call i32 @headrace.grow(ptr %context, ptr %slot, i64 %bytes)
  ret i32 %allocated
borrow:
  store ptr %given, ptr %slot
  %size.address = getelementptr %context, ptr %context, i64 0, i32 8
  %size.size_t = load ptr, ptr %size.address
  %size = ptrtoint ptr %size.size_t to i64
  %number = ptrtoint ptr %given to i64
  %misalignment = and i64 %number, 63
  %is_aligned = icmp eq i64 %misalignment, 0
  %fits = icmp ule i64 %bytes, %size
  %is_usable = and i1 %is_aligned, %fits
  %status = select i1 %is_usable, i32 0, i32 3
  ret i32 %status
}

define void @headrace.give(ptr %slot, ptr %out) {
  %block = load ptr, ptr %slot
  store ptr %block, ptr %out
  %capacity.address = getelementptr %slot, ptr %slot, i64 0, i32 1
  store i64 0, ptr %capacity.address
  ret void
}

define i64 @headrace.random_run(ptr %context) {
  %next.address = getelementptr %context, ptr %context, i64 0, i32 10
  %next = load ptr, ptr %next.address
  %is_missing = icmp eq ptr %next, null
  br i1 %is_missing, label %first, label %ask
first:
  ret i64 0
ask:
  %run = call i64 %next(ptr %context)
  ret i64 %run
}

define ptr @headrace.variables(ptr %context) {
  %ask.address = getelementptr %context, ptr %context, i64 0, i32 12
  %ask = load ptr, ptr %ask.address
  %is_missing = icmp eq ptr %ask, null
  br i1 %is_missing, label %none, label %session
none:
  ret ptr null
session:
  %table = call ptr %ask(ptr %context, ptr @headrace.model)
  ret ptr %table
}

define i32 @headrace.call_host(ptr %context, ptr %target, i64 %input_count, ptr %inputs,
                               i64 %output_count, ptr %outputs) {
  %call.address = getelementptr %context, ptr %context, i64 0, i32 14
  %call = load ptr, ptr %call.address
  %is_missing = icmp eq ptr %call, null
  br i1 %is_missing, label %none, label %host
none:
  ret i32 1
host:
  %status = call i32 %call(ptr %context, ptr %target, i64 %input_count, ptr %inputs,
                           i64 %output_count, ptr %outputs)
  ret i32 %status
}

define void @headrace.launch(ptr %context, ptr %kernel, ptr %arguments, i64 %number, ptr %nodes) {
  %trace.address = getelementptr %context, ptr %context, i64 0, i32 11
  %trace = load ptr, ptr %trace.address
  %is_quiet = icmp eq ptr %trace, null
  br i1 %is_quiet, label %quiet, label %traced
quiet:
  tail call void %kernel(ptr %context, ptr %arguments)
  ret void
traced:
  call void %trace(ptr %context, i64 %number, ptr %nodes, i32 0)
  call void %kernel(ptr %context, ptr %arguments)
  call void %trace(ptr %context, i64 %number, ptr %nodes, i32 1)
  ret void
}

define void @headrace.run_tasks(ptr %context, ptr %tasks, ptr %arguments, i64 %count, i1 %is_large) {
  %parallel.address = getelementptr %context, ptr %context, i64 0, i32 4
  %parallel = load ptr, ptr %parallel.address
  %has_threads = icmp ne ptr %parallel, null
  %use_threads = and i1 %has_threads, %is_large
  br i1 %use_threads, label %threads, label %here
threads:
  tail call void %parallel(ptr %context, ptr %tasks, ptr %arguments, i64 %count)
  ret void
here:
  tail call void %tasks(ptr %arguments, i64 0, i64 %count)
  ret void
}

; The table holds a headrace_task_info for each task, and then the successors. The frame starts with
; the flag that stops the tasks.
define i32 @headrace.run_graph(ptr %context, i64 %count, ptr %table, ptr %run, ptr %frame) {
entry:
  %scheduler.address = getelementptr %context, ptr %context, i64 0, i32 16
  %is_whole = call i1 @headrace.holds(ptr %context, ptr %scheduler.address)
  br i1 %is_whole, label %whole, label %loop
whole:
  %scheduler = load ptr, ptr %scheduler.address
  %is_missing = icmp eq ptr %scheduler, null
  br i1 %is_missing, label %loop, label %threads
threads:
  %successors = getelementptr [3 x i32], ptr %table, i64 %count
  %result = call i32 %scheduler(ptr %context, i64 %count, ptr %table, ptr %successors, ptr %run,
                                ptr %frame, ptr %frame)
  ret i32 %result
loop:
  %task = phi i64 [ 0, %entry ], [ 0, %whole ], [ %next, %loop ]
  %status = call i32 %run(ptr %frame, i64 %task)
  %next = add i64 %task, 1
  %has_more = icmp ult i64 %next, %count
  %is_fine = icmp eq i32 %status, 0
  %goes_on = and i1 %has_more, %is_fine
  br i1 %goes_on, label %loop, label %done
done:
  ret i32 %status
}

; The functions of a headrace_device are run (0), launch (1), constant (2), read (3) and
; get_stream (4).
define ptr @headrace.device_function(ptr %context, i64 %number) alwaysinline {
  %device.address = getelementptr %context, ptr %context, i64 0, i32 15
  %device = load ptr, ptr %device.address
  %function.address = getelementptr ptr, ptr %device, i64 %number
  %function = load ptr, ptr %function.address
  ret ptr %function
}

define i32 @headrace.run_on_device(ptr %given, ptr %symbols, ptr %buffers, i64 %entry, ptr %body) {
  %context = call ptr @headrace.context(ptr %given)
  %device.address = getelementptr %context, ptr %context, i64 0, i32 15
  %is_whole = call i1 @headrace.holds(ptr %context, ptr %device.address)
  br i1 %is_whole, label %whole, label %missing
whole:
  %device = load ptr, ptr %device.address
  %is_missing = icmp eq ptr %device, null
  br i1 %is_missing, label %missing, label %present
missing:
  ret i32 9
present:
  %run = call ptr @headrace.device_function(ptr %context, i64 0)
  %status = call i32 %run(ptr %context, ptr @headrace.model, i64 %entry, ptr %body, ptr %symbols,
                          ptr %buffers)
  ret i32 %status
}

define void @headrace.launch_on_device(ptr %context, i64 %kernel, i64 %blocks, i64 %splits,
                                       ptr %words) alwaysinline {
  %launch = call ptr @headrace.device_function(ptr %context, i64 1)
  tail call void %launch(ptr %context, i64 %kernel, i64 %blocks, i64 %splits, ptr %words)
  ret void
}

define ptr @headrace.device_constant(ptr %context, i64 %number, ptr %data, i64 %bytes) {
  %constant = call ptr @headrace.device_function(ptr %context, i64 2)
  %address = tail call ptr %constant(ptr %context, i64 %number, ptr %data, i64 %bytes)
  ret ptr %address
}

define i32 @headrace.read_device(ptr %context, ptr %to, ptr %from, i64 %bytes) {
  %read = call ptr @headrace.device_function(ptr %context, i64 3)
  %status = tail call i32 %read(ptr %context, ptr %to, ptr %from, i64 %bytes)
  ret i32 %status
}

define i32 @headrace.device_stream(ptr %context, ptr %stream) {
  %version.address = getelementptr %context, ptr %context, i64 0, i32 1
  %version = load i32, ptr %version.address
  %is_known = icmp uge i32 %version, 3
  br i1 %is_known, label %ask, label %too_old
too_old:
  ret i32 2
ask:
  %get = call ptr @headrace.device_function(ptr %context, i64 4)
  %status = tail call i32 %get(ptr %context, ptr %stream)
  ret i32 %status
}
