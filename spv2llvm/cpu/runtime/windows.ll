; The pool's clock, locks and threads on Windows.

declare i32 @QueryPerformanceCounter(ptr)
declare i32 @QueryPerformanceFrequency(ptr)
declare i32 @SwitchToThread()
declare void @Sleep(i32)
declare void @AcquireSRWLockExclusive(ptr)
declare void @ReleaseSRWLockExclusive(ptr)
declare i32 @SleepConditionVariableSRW(ptr, ptr, i32, i32)
declare void @WakeConditionVariable(ptr)
declare ptr @CreateThread(ptr, i64, ptr, ptr, i32, ptr)
declare i32 @CloseHandle(ptr)

; In nanoseconds. Whole seconds are converted apart, so that no product overflows.
define i64 @spv2llvm_now() nounwind {
  %place = alloca i64
  call i32 @QueryPerformanceFrequency(ptr %place)
  %rate = load i64, ptr %place
  call i32 @QueryPerformanceCounter(ptr %place)
  %ticks = load i64, ptr %place
  %seconds = udiv i64 %ticks, %rate
  %spare = urem i64 %ticks, %rate
  %whole = mul i64 %seconds, 1000000000
  %scaled = mul i64 %spare, 1000000000
  %rest = udiv i64 %scaled, %rate
  %now = add i64 %whole, %rest
  ret i64 %now
}

define internal void @system.yield() nounwind {
  call i32 @SwitchToThread()
  ret void
}

define internal void @system.doze() nounwind {
  call void @Sleep(i32 1)
  ret void
}

; Both are ready when they are zero.
define internal void @system.prepare(ptr %mutex, ptr %condition) nounwind {
  ret void
}

define internal void @system.lock(ptr %mutex) nounwind {
  call void @AcquireSRWLockExclusive(ptr %mutex)
  ret void
}

define internal void @system.unlock(ptr %mutex) nounwind {
  call void @ReleaseSRWLockExclusive(ptr %mutex)
  ret void
}

define internal void @system.wait(ptr %condition, ptr %mutex) nounwind {
  call i32 @SleepConditionVariableSRW(ptr %condition, ptr %mutex, i32 -1, i32 0)
  ret void
}

define internal void @system.signal(ptr %condition) nounwind {
  call void @WakeConditionVariable(ptr %condition)
  ret void
}

; The flag 65536 has the stack reserved, and not yet committed.
define internal i1 @system.start(ptr %routine, ptr %argument, i64 %stack) nounwind {
entry:
  %thread = call ptr @CreateThread(ptr null, i64 %stack, ptr %routine, ptr %argument, i32 65536, ptr null)
  %started = icmp ne ptr %thread, null
  br i1 %started, label %close, label %done
close:
  call i32 @CloseHandle(ptr %thread)
  br label %done
done:
  ret i1 %started
}
