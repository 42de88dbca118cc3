; Annotated by hand. A lane counts up to x / 2 % 4 and leaves the loop. On its way out it adds 100 if x is odd.
; %everyone is only needed in %bonus. But if it moves there, it no longer counts the lanes whose x is even.
target triple = "amdgcn--"

define i32 @count_up(i32 %x) {
entry:
  %half = lshr i32 %x, 1
  %limit = and i32 %half, 3
  %odd = trunc i32 %x to i1
  %even = xor i1 %odd, true
  br label %head

head:
  %left = phi i64 [ 0, %entry ], [ %left.next, %latch ]
  %i = phi i32 [ 0, %entry ], [ %i.next, %latch ]
  %done = icmp uge i32 %i, %limit
  %outer = call { i1, i64 } @llvm.amdgcn.if(i1 %done)
  %any.done = extractvalue { i1, i64 } %outer, 0
  %busy = extractvalue { i1, i64 } %outer, 1
  br i1 %any.done, label %finish, label %latch

finish:
  %everyone = call i64 @llvm.amdgcn.break(i64 %left)
  %evens = call i64 @llvm.amdgcn.if.break(i1 %even, i64 %left)
  %inner = call { i1, i64 } @llvm.amdgcn.if(i1 %odd)
  %any.odd = extractvalue { i1, i64 } %inner, 0
  %skipped = extractvalue { i1, i64 } %inner, 1
  br i1 %any.odd, label %bonus, label %join

bonus:
  %more = add i32 %i, 100
  br label %join

join:
  %leaving = phi i64 [ %everyone, %bonus ], [ %evens, %finish ]
  %total = phi i32 [ %more, %bonus ], [ %i, %finish ]
  call void @llvm.amdgcn.end.cf(i64 %skipped)
  br label %latch

latch:
  %left.next = phi i64 [ %leaving, %join ], [ %left, %head ]
  %result = phi i32 [ %total, %join ], [ %i, %head ]
  call void @llvm.amdgcn.end.cf(i64 %busy)
  %i.next = add i32 %i, 1
  %all.left = call i1 @llvm.amdgcn.loop(i64 %left.next)
  br i1 %all.left, label %exit, label %head

exit:
  call void @llvm.amdgcn.end.cf(i64 %left.next)
  ret i32 %result
}
