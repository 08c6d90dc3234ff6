; The thread pool, and what compiled kernels call. abi.py describes the launch and the worker.
; posix.ll and windows.ll define the `system` functions and the clock.
;
; The caller of a launch works on it too. It offers seats to the pool's threads, and afterwards
; waits only for those that took one, so a short launch never waits for a thread to wake.

target triple = "$TRIPLE"
target datalayout = "$LAYOUT"

; busy, seats, done, sleepers, threads, job, mutex, condition
%Pool = type { i64, i64, i64, i64, i64, ptr, [16 x i64], [16 x i64] }
; pool, threads, timeout, on_main_thread, scratch, table, images, first_unit, units, patience,
; progress, checker, run, grain
%Launch = type { ptr, i64, i64, i64, i64, ptr, ptr, i64, i64, i64, ptr, ptr, ptr, i64 }
; launch, next unit, deadline, outcome, reports, Python's thread state, last look at signals, pause
%Job = type { ptr, i64, i64, i64, ptr, ptr, i64, i64 }
; job, next, scratch, output, output_size, output_room, is_caller, site, and the rest of a fault
%Worker = type { ptr, ptr, ptr, ptr, i64, i64, i64, i64, [6 x i64] }

declare ptr @calloc(i64, i64)
declare ptr @realloc(ptr, i64)
declare void @free(ptr)
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare i32 @PyErr_CheckSignals()

; The row that a pointer belongs to, by a binary search of the index that table.py describes.
; `column` is 1 for reading, and 2 for writing.
define i32 @spv2llvm_lookup(ptr %table, i64 %address, i64 %column) nounwind {
entry:
  %place = load i64, ptr %table
  %count.word = getelementptr i64, ptr %table, i64 %place
  %count = load i64, ptr %count.word
  %entries = getelementptr i64, ptr %count.word, i64 1
  br label %halve
halve:
  %low = phi i64 [ 0, %entry ], [ %new.low, %halve ]
  %left = phi i64 [ %count, %entry ], [ %new.left, %halve ]
  %half = lshr i64 %left, 1
  %middle = add i64 %low, %half
  %start.word = getelementptr [3 x i64], ptr %entries, i64 %middle
  %start = load i64, ptr %start.word
  %is.above = icmp uge i64 %address, %start
  %new.low = select i1 %is.above, i64 %middle, i64 %low
  %new.left = sub i64 %left, %half
  %more = icmp ugt i64 %new.left, 1
  br i1 %more, label %halve, label %done
done:
  %row.word = getelementptr [3 x i64], ptr %entries, i64 %new.low, i64 %column
  %row = load i64, ptr %row.word
  %number = trunc i64 %row to i32
  ret i32 %number
}

; Outcomes: 1 out of time, 2 interrupted, 3 out of memory. The first one stands.
define internal void @end(ptr %job, i64 %outcome) nounwind {
  %word = getelementptr %Job, ptr %job, i64 0, i32 3
  cmpxchg ptr %word, i64 0, i64 %outcome seq_cst seq_cst
  ret void
}

@discarded = internal global [65536 x i8] zeroinitializer, align 8

; Room for one record of printed output.
define ptr @spv2llvm_reserve(ptr %worker, i64 %bytes) nounwind {
entry:
  %output.word = getelementptr %Worker, ptr %worker, i64 0, i32 3
  %size.word = getelementptr %Worker, ptr %worker, i64 0, i32 4
  %room.word = getelementptr %Worker, ptr %worker, i64 0, i32 5
  %old = load ptr, ptr %output.word
  %size = load i64, ptr %size.word
  %room = load i64, ptr %room.word
  %needed = add i64 %size, %bytes
  %fits = icmp ule i64 %needed, %room
  br i1 %fits, label %take, label %limit
limit:
  %allowed = icmp ule i64 %needed, $MOST_OUTPUT
  br i1 %allowed, label %grow, label %fail
grow:
  %doubled = shl i64 %needed, 1
  %new = call ptr @realloc(ptr %old, i64 %doubled)
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %fail, label %grown
grown:
  store ptr %new, ptr %output.word
  store i64 %doubled, ptr %room.word
  br label %take
take:
  %output = phi ptr [ %old, %entry ], [ %new, %grown ]
  store i64 %needed, ptr %size.word
  %place = getelementptr i8, ptr %output, i64 %size
  ret ptr %place
fail:
  %job = load ptr, ptr %worker
  call void @end(ptr %job, i64 3)
  ret ptr @discarded
}

; Whether to stop. On the main thread this also runs Python's signal handlers, every 20 ms.
define i32 @spv2llvm_poll(ptr %worker) nounwind {
entry:
  %job = load ptr, ptr %worker
  %now = call i64 @spv2llvm_now()
  %deadline.word = getelementptr %Job, ptr %job, i64 0, i32 2
  %deadline = load atomic i64, ptr %deadline.word monotonic, align 8
  %late = icmp sgt i64 %now, %deadline
  br i1 %late, label %expire, label %signals
expire:
  call void @end(ptr %job, i64 1)
  br label %answer
signals:
  %caller.word = getelementptr %Worker, ptr %worker, i64 0, i32 6
  %watches = load i64, ptr %caller.word
  %is.caller = icmp ne i64 %watches, 0
  br i1 %is.caller, label %due, label %answer
due:
  %last.word = getelementptr %Job, ptr %job, i64 0, i32 6
  %last = load i64, ptr %last.word
  %since = sub i64 %now, %last
  %is.due = icmp sgt i64 %since, 20000000
  br i1 %is.due, label %look, label %answer
look:
  store i64 %now, ptr %last.word
  %state.word = getelementptr %Job, ptr %job, i64 0, i32 5
  %state = load ptr, ptr %state.word
  call void @PyEval_RestoreThread(ptr %state)
  %raised = call i32 @PyErr_CheckSignals()
  call ptr @PyEval_SaveThread()
  %interrupted = icmp ne i32 %raised, 0
  br i1 %interrupted, label %interrupt, label %answer
interrupt:
  store i64 0, ptr %caller.word
  %forced.word = getelementptr %Job, ptr %job, i64 0, i32 3
  store atomic i64 2, ptr %forced.word seq_cst, align 8
  br label %answer
answer:
  %outcome.word = getelementptr %Job, ptr %job, i64 0, i32 3
  %outcome = load atomic i64, ptr %outcome.word monotonic, align 8
  %stop = trunc i64 %outcome to i32
  ret i32 %stop
}

; Takes units until none are left or it is time to pause: many at first, and fewer towards the end.
define internal void @work(ptr %job, ptr %worker) nounwind {
entry:
  store ptr %job, ptr %worker
  %launch = load ptr, ptr %job
  %header = load %Launch, ptr %launch
  %threads = extractvalue %Launch %header, 1
  %bytes = extractvalue %Launch %header, 4
  %run = extractvalue %Launch %header, 12
  %units = extractvalue %Launch %header, 8
  %grain = extractvalue %Launch %header, 13
  %shares = shl i64 %threads, 2
  %largest = shl i64 %grain, 6
  %next.word = getelementptr %Job, ptr %job, i64 0, i32 1
  %needs = icmp ne i64 %bytes, 0
  br i1 %needs, label %allocate, label %start
allocate:
  %padded = add i64 %bytes, 64
  %made = call ptr @calloc(i64 %padded, i64 1)
  %failed = icmp eq ptr %made, null
  br i1 %failed, label %fail, label %start
fail:
  call void @end(ptr %job, i64 3)
  ret void
start:
  %memory = phi ptr [ null, %entry ], [ %made, %allocate ]
  %past = getelementptr i8, ptr %memory, i64 63
  %scratch = call ptr @llvm.ptrmask(ptr %past, i64 -64)
  %scratch.word = getelementptr %Worker, ptr %worker, i64 0, i32 2
  store ptr %scratch, ptr %scratch.word
  br label %take
take:
  %seen = load atomic i64, ptr %next.word monotonic, align 8
  %left = call i64 @llvm.usub.sat(i64 %units, i64 %seen)
  %share = udiv i64 %left, %shares
  %least = call i64 @llvm.umax(i64 %share, i64 %grain)
  %count = call i64 @llvm.umin(i64 %least, i64 %largest)
  %first = atomicrmw add ptr %next.word, i64 %count monotonic
  %any = icmp ult i64 %first, %units
  br i1 %any, label %chunk, label %finish
chunk:
  %end = add i64 %first, %count
  %last = call i64 @llvm.umin(i64 %end, i64 %units)
  %stopped = call i32 %run(ptr %launch, ptr %worker, i64 %first, i64 %last)
  %went.well = icmp eq i32 %stopped, 0
  br i1 %went.well, label %between, label %halt
between:
  %more = icmp ult i64 %end, %units
  br i1 %more, label %ask, label %finish
ask:
  %stop = call i32 @spv2llvm_poll(ptr %worker)
  %go.on = icmp eq i32 %stop, 0
  br i1 %go.on, label %look, label %finish
look:
  %time = call i64 @spv2llvm_now()
  %pause.word = getelementptr %Job, ptr %job, i64 0, i32 7
  %pause = load i64, ptr %pause.word
  %is.patient = icmp slt i64 %time, %pause
  br i1 %is.patient, label %take, label %finish
halt:
  ; Others may finish the units that they have, for a moment, so that the first fault is found.
  atomicrmw umax ptr %next.word, i64 %units monotonic
  %now = call i64 @spv2llvm_now()
  %grace = add i64 %now, 250000000
  %deadline.word = getelementptr %Job, ptr %job, i64 0, i32 2
  atomicrmw min ptr %deadline.word, i64 %grace monotonic
  br label %finish
finish:
  call void @free(ptr %memory)
  %size.word = getelementptr %Worker, ptr %worker, i64 0, i32 4
  %site.word = getelementptr %Worker, ptr %worker, i64 0, i32 7
  %size = load i64, ptr %size.word
  %site = load i64, ptr %site.word
  %either = or i64 %size, %site
  %has.news = icmp ne i64 %either, 0
  br i1 %has.news, label %report, label %done
report:
  %record = load %Worker, ptr %worker
  call void @publish(ptr %job, %Worker %record)
  br label %done
done:
  ret void
}

define internal void @publish(ptr %job, %Worker %record) nounwind {
entry:
  %copy = call ptr @calloc(i64 112, i64 1)
  %failed = icmp eq ptr %copy, null
  br i1 %failed, label %fail, label %link
fail:
  call void @end(ptr %job, i64 3)
  ret void
link:
  store %Worker %record, ptr %copy
  %reports.word = getelementptr %Job, ptr %job, i64 0, i32 4
  %earlier = atomicrmw xchg ptr %reports.word, ptr %copy seq_cst
  %link.word = getelementptr %Worker, ptr %copy, i64 0, i32 1
  store ptr %earlier, ptr %link.word
  ret void
}

; A pool's thread. It stays awake for 150 microseconds after a job, as another often follows.
define internal ptr @serve(ptr %pool) nounwind {
entry:
  %worker = alloca %Worker
  %seats.word = getelementptr %Pool, ptr %pool, i64 0, i32 1
  %done.word = getelementptr %Pool, ptr %pool, i64 0, i32 2
  %sleepers.word = getelementptr %Pool, ptr %pool, i64 0, i32 3
  %job.word = getelementptr %Pool, ptr %pool, i64 0, i32 5
  %mutex = getelementptr %Pool, ptr %pool, i64 0, i32 6
  %condition = getelementptr %Pool, ptr %pool, i64 0, i32 7
  br label %idle
idle:
  %since = call i64 @spv2llvm_now()
  br label %look
look:
  %seats = load atomic i64, ptr %seats.word seq_cst, align 8
  %offered = icmp sgt i64 %seats, 0
  br i1 %offered, label %claim, label %linger
claim:
  %fewer = sub i64 %seats, 1
  %attempt = cmpxchg ptr %seats.word, i64 %seats, i64 %fewer seq_cst seq_cst
  %seated = extractvalue { i64, i1 } %attempt, 1
  br i1 %seated, label %pass.on, label %look
pass.on:
  %others = icmp sgt i64 %fewer, 0
  br i1 %others, label %wake, label %join
wake:
  call void @wake(ptr %pool)
  call void @wake(ptr %pool)
  br label %join
join:
  store %Worker zeroinitializer, ptr %worker
  %job = load ptr, ptr %job.word
  call void @work(ptr %job, ptr %worker)
  atomicrmw add ptr %done.word, i64 1 seq_cst
  br label %idle
linger:
  call void @system.yield()
  %now = call i64 @spv2llvm_now()
  %waited = sub i64 %now, %since
  %tired = icmp sgt i64 %waited, 150000
  br i1 %tired, label %lie.down, label %look
lie.down:
  call void @system.lock(ptr %mutex)
  atomicrmw add ptr %sleepers.word, i64 1 seq_cst
  %late = load atomic i64, ptr %seats.word seq_cst, align 8
  %missed = icmp sgt i64 %late, 0
  br i1 %missed, label %get.up, label %sleep
sleep:
  call void @system.wait(ptr %condition, ptr %mutex)
  br label %get.up
get.up:
  atomicrmw sub ptr %sleepers.word, i64 1 seq_cst
  call void @system.unlock(ptr %mutex)
  br label %idle
}

define internal void @wake(ptr %pool) nounwind {
entry:
  %sleepers.word = getelementptr %Pool, ptr %pool, i64 0, i32 3
  %sleepers = load atomic i64, ptr %sleepers.word seq_cst, align 8
  %any = icmp sgt i64 %sleepers, 0
  br i1 %any, label %signal, label %done
signal:
  %mutex = getelementptr %Pool, ptr %pool, i64 0, i32 6
  %condition = getelementptr %Pool, ptr %pool, i64 0, i32 7
  call void @system.lock(ptr %mutex)
  call void @system.unlock(ptr %mutex)
  call void @system.signal(ptr %condition)
  br label %done
done:
  ret void
}

; Starts threads until the pool has this many, or no more can be had.
define internal void @grow(ptr %pool, i64 %wanted) nounwind {
entry:
  %threads.word = getelementptr %Pool, ptr %pool, i64 0, i32 4
  br label %count
count:
  %threads = load i64, ptr %threads.word
  %short = icmp slt i64 %threads, %wanted
  br i1 %short, label %start, label %done
start:
  %started = call i1 @system.start(ptr @serve, ptr %pool, i64 16777216)
  br i1 %started, label %note, label %done
note:
  %more = add i64 %threads, 1
  store i64 %more, ptr %threads.word
  br label %count
done:
  ret void
}

define ptr @spv2llvm_new_pool() nounwind {
  %pool = call ptr @calloc(i64 512, i64 1)
  %mutex = getelementptr %Pool, ptr %pool, i64 0, i32 6
  %condition = getelementptr %Pool, ptr %pool, i64 0, i32 7
  call void @system.prepare(ptr %mutex, ptr %condition)
  ret ptr %pool
}

; Called with the GIL. Gives the list of workers that have something to report, with the outcome in
; its two low bits. If a signal handler raised, the exception is left set.
;
; After `patience` nanoseconds no more units are begun. `progress`, unless it is null, is where to
; store the first unit that was not run.
define i64 @spv2llvm_launch(ptr %launch) nounwind {
entry:
  %job = alloca %Job
  %worker = alloca %Worker
  %header = load %Launch, ptr %launch
  %pool = extractvalue %Launch %header, 0
  %threads = extractvalue %Launch %header, 1
  %timeout = extractvalue %Launch %header, 2
  %watches = extractvalue %Launch %header, 3
  %state = call ptr @PyEval_SaveThread()
  %now = call i64 @spv2llvm_now()
  %deadline = add i64 %now, %timeout
  %job.0 = insertvalue %Job zeroinitializer, ptr %launch, 0
  %first = extractvalue %Launch %header, 7
  %job.1 = insertvalue %Job %job.0, i64 %first, 1
  %job.2 = insertvalue %Job %job.1, i64 %deadline, 2
  %job.5 = insertvalue %Job %job.2, ptr %state, 5
  %job.6 = insertvalue %Job %job.5, i64 %now, 6
  %patience = extractvalue %Launch %header, 9
  %pause.time = add i64 %now, %patience
  %job.7 = insertvalue %Job %job.6, i64 %pause.time, 7
  store %Job %job.7, ptr %job
  %own = insertvalue %Worker zeroinitializer, i64 %watches, 6
  store %Worker %own, ptr %worker
  %helpers = sub i64 %threads, 1
  %wants.help = icmp sgt i64 %helpers, 0
  br i1 %wants.help, label %try, label %alone
try:
  %was.busy = atomicrmw xchg ptr %pool, i64 1 seq_cst
  %is.ours = icmp eq i64 %was.busy, 0
  br i1 %is.ours, label %together, label %alone
alone:
  call void @work(ptr %job, ptr %worker)
  br label %finish
together:
  %seats.word = getelementptr %Pool, ptr %pool, i64 0, i32 1
  %done.word = getelementptr %Pool, ptr %pool, i64 0, i32 2
  %job.word = getelementptr %Pool, ptr %pool, i64 0, i32 5
  store ptr %job, ptr %job.word
  store atomic i64 0, ptr %done.word seq_cst, align 8
  store atomic i64 %helpers, ptr %seats.word seq_cst, align 8
  call void @grow(ptr %pool, i64 %helpers)
  call void @wake(ptr %pool)
  call void @work(ptr %job, ptr %worker)
  %unused = atomicrmw xchg ptr %seats.word, i64 0 seq_cst
  %taken = sub i64 %helpers, %unused
  br label %wait
wait:
  %looks = phi i64 [ 0, %together ], [ %looks.next, %yield ], [ %looks.next, %doze ]
  %looks.next = add i64 %looks, 1
  %done = load atomic i64, ptr %done.word seq_cst, align 8
  %all.done = icmp eq i64 %done, %taken
  br i1 %all.done, label %release, label %pause
pause:
  %is.long = icmp ugt i64 %looks, 4000
  br i1 %is.long, label %doze, label %yield
yield:
  call void @system.yield()
  br label %wait
doze:
  call void @system.doze()
  call i32 @spv2llvm_poll(ptr %worker)
  br label %wait
release:
  store atomic i64 0, ptr %pool seq_cst, align 8
  br label %finish
finish:
  call void @PyEval_RestoreThread(ptr %state)
  %ended = load %Job, ptr %job
  %outcome = extractvalue %Job %ended, 3
  %reports = extractvalue %Job %ended, 4
  %interrupted = icmp eq i64 %outcome, 2
  br i1 %interrupted, label %abandon, label %tell
tell:
  %progress = extractvalue %Launch %header, 10
  %is.asked = icmp ne ptr %progress, null
  br i1 %is.asked, label %count, label %answer
count:
  %next = extractvalue %Job %ended, 1
  store i64 %next, ptr %progress
  br label %answer
abandon:
  call void @spv2llvm_release(ptr %reports)
  ret i64 2
answer:
  %list = ptrtoint ptr %reports to i64
  %result = or i64 %list, %outcome
  ret i64 %result
}

define void @spv2llvm_release(ptr %reports) nounwind {
entry:
  br label %test
test:
  %worker = phi ptr [ %reports, %entry ], [ %next, %one ]
  %is.end = icmp eq ptr %worker, null
  br i1 %is.end, label %done, label %one
one:
  %record = load %Worker, ptr %worker
  %next = extractvalue %Worker %record, 1
  %output = extractvalue %Worker %record, 3
  call void @free(ptr %output)
  call void @free(ptr %worker)
  br label %test
done:
  ret void
}
