; Reads or writes the scalars of one lane after another, for an access that has no quicker way.
; vectorise/by_lane.py calls it. pool.py makes a copy for each direction and each size of scalar.
;
; %shape holds the width of a vector, the scale of an index, and the number of positions, followed
; by the positions. %spare holds a bit for each active lane, each lane's index from byte 64 on, and
; then a vector for each position.
;
; An index that is not below %count is a fault at %site, which ends the access. Then the result is 1
; and %spare starts with the lane, the site, the index and the region. With a site of 0 the lane
; reads zero and writes nothing, and with a site of -1 there is no check.
define i32 @$NAME(ptr %shape, ptr %start, i64 %count, i32 %site, i32 %region, ptr %spare) nounwind {
entry:
  %sizes = load [3 x i64], ptr %shape
  %width = extractvalue [3 x i64] %sizes, 0
  %scale = extractvalue [3 x i64] %sizes, 1
  %many = extractvalue [3 x i64] %sizes, 2
  %positions = getelementptr i64, ptr %shape, i64 3
  %indices = getelementptr i8, ptr %spare, i64 64
  %vectors = getelementptr i64, ptr %indices, i64 %width
  br label %word
word:
  %first = phi i64 [ 0, %entry ], [ %following, %next.word ]
  %byte = lshr i64 %first, 3
  %bits.word = getelementptr i8, ptr %spare, i64 %byte
  %bits = load i64, ptr %bits.word
  %is.idle = icmp eq i64 %bits, 0
  br i1 %is.idle, label %next.word, label %lane
lane:
  %left = phi i64 [ %bits, %word ], [ %rest, %next.lane ]
  %bit = call i64 @llvm.cttz.i64(i64 %left, i1 true)
  %number = add i64 %first, %bit
  %index.word = getelementptr i64, ptr %indices, i64 %number
  %index = load i64, ptr %index.word
  %own = getelementptr $TYPE, ptr %vectors, i64 %number
  %offset = mul i64 %index, %scale
  %place = getelementptr i8, ptr %start, i64 %offset
  %is.inside = icmp ult i64 %index, %count
  br i1 %is.inside, label %move, label %outside, !prof !0
outside:
  switch i32 %site, label %fault [ i32 -1, label %move
                                   i32 0, label %drop ]
move:
  %at = phi i64 [ 0, %lane ], [ 0, %outside ], [ %further, %move ]
  %vector = phi ptr [ %own, %lane ], [ %own, %outside ], [ %next.vector, %move ]
  %position.word = getelementptr i64, ptr %positions, i64 %at
  %position = load i64, ptr %position.word
  %memory = getelementptr i8, ptr %place, i64 %position
  %scalar = load $TYPE, ptr %$FROM, align 1
  store $TYPE %scalar, ptr %$TO, align 1
  %next.vector = getelementptr $TYPE, ptr %vector, i64 %width
  %further = add i64 %at, 1
  %has.more = icmp ult i64 %further, %many
  br i1 %has.more, label %move, label %next.lane
drop:
  store $TYPE 0, ptr %own
  br label %next.lane
next.lane:
  %lower = sub i64 %left, 1
  %rest = and i64 %left, %lower
  %is.last = icmp eq i64 %rest, 0
  br i1 %is.last, label %next.word, label %lane
next.word:
  %following = add i64 %first, 64
  %is.wide = icmp ult i64 %following, %width
  br i1 %is.wide, label %word, label %done
done:
  ret i32 0
fault:
  %with.lane = insertvalue { i64, i32, i64, i32 } poison, i64 %number, 0
  %with.site = insertvalue { i64, i32, i64, i32 } %with.lane, i32 %site, 1
  %with.index = insertvalue { i64, i32, i64, i32 } %with.site, i64 %index, 2
  %whole = insertvalue { i64, i32, i64, i32 } %with.index, i32 %region, 3
  store { i64, i32, i64, i32 } %whole, ptr %spare
  ret i32 1
}
