; The pool's clock, locks and threads on Linux and macOS. On both, 128 bytes hold a mutex, a
; condition or a thread's attributes.

declare i32 @clock_gettime(i32, ptr)
declare i32 @usleep(i32)
declare i32 @sched_yield()
declare i32 @pthread_create(ptr, ptr, ptr, ptr)
declare i32 @pthread_attr_init(ptr)
declare i32 @pthread_attr_setstacksize(ptr, i64)
declare i32 @pthread_mutex_init(ptr, ptr)
declare i32 @pthread_mutex_lock(ptr)
declare i32 @pthread_mutex_unlock(ptr)
declare i32 @pthread_cond_init(ptr, ptr)
declare i32 @pthread_cond_wait(ptr, ptr)
declare i32 @pthread_cond_signal(ptr)

; In nanoseconds.
define i64 @spv2llvm_now() nounwind {
  %time = alloca [2 x i64]
  call i32 @clock_gettime(i32 $CLOCK, ptr %time)
  %seconds = load i64, ptr %time
  %second.word = getelementptr i64, ptr %time, i64 1
  %rest = load i64, ptr %second.word
  %whole = mul i64 %seconds, 1000000000
  %now = add i64 %whole, %rest
  ret i64 %now
}

define internal void @system.yield() nounwind {
  call i32 @sched_yield()
  ret void
}

define internal void @system.doze() nounwind {
  call i32 @usleep(i32 100)
  ret void
}

define internal void @system.prepare(ptr %mutex, ptr %condition) nounwind {
  call i32 @pthread_mutex_init(ptr %mutex, ptr null)
  call i32 @pthread_cond_init(ptr %condition, ptr null)
  ret void
}

define internal void @system.lock(ptr %mutex) nounwind {
  call i32 @pthread_mutex_lock(ptr %mutex)
  ret void
}

define internal void @system.unlock(ptr %mutex) nounwind {
  call i32 @pthread_mutex_unlock(ptr %mutex)
  ret void
}

define internal void @system.wait(ptr %condition, ptr %mutex) nounwind {
  call i32 @pthread_cond_wait(ptr %condition, ptr %mutex)
  ret void
}

define internal void @system.signal(ptr %condition) nounwind {
  call i32 @pthread_cond_signal(ptr %condition)
  ret void
}

define internal i1 @system.start(ptr %routine, ptr %argument, i64 %stack) nounwind {
  %thread = alloca [4 x i64]
  %attributes = alloca [16 x i64]
  call i32 @pthread_attr_init(ptr %attributes)
  call i32 @pthread_attr_setstacksize(ptr %attributes, i64 %stack)
  %error = call i32 @pthread_create(ptr %thread, ptr %attributes, ptr %routine, ptr %argument)
  %started = icmp eq i32 %error, 0
  ret i1 %started
}
