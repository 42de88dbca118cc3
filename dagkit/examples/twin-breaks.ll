; Annotated by hand, to give each of the three breaks every chance to be merged or moved. It doubles x until
; it reaches 20. A call named .twin repeats another, which the DAG can see. One named .late repeats another
; only through %now and %again, which look different from outside their block: that takes a machine pass.
target triple = "amdgcn--"

define i32 @twin_breaks(i32 %x) {
entry:
  br label %head

head:
  %left = phi i64 [ 0, %entry ], [ %left.next, %latch ]
  %n = phi i32 [ %x, %entry ], [ %twice, %latch ]
  %twice = shl i32 %n, 1
  %done = icmp uge i32 %twice, 20
  %now = call i64 @llvm.amdgcn.if.break(i1 %done, i64 %left)
  %again = call i64 @llvm.amdgcn.if.break(i1 %done, i64 %left)
  %outer = call { i1, i64 } @llvm.amdgcn.if(i1 %done)
  %any.done = extractvalue { i1, i64 } %outer, 0
  %busy = extractvalue { i1, i64 } %outer, 1
  br i1 %any.done, label %finish, label %latch

finish:
  %a = call i64 @llvm.amdgcn.break(i64 %now)
  %a.twin = call i64 @llvm.amdgcn.break(i64 %now)
  %a.late = call i64 @llvm.amdgcn.break(i64 %again)
  %b = call i64 @llvm.amdgcn.if.break(i1 %done, i64 %a)
  %b.twin = call i64 @llvm.amdgcn.if.break(i1 %done, i64 %a)
  %b.late = call i64 @llvm.amdgcn.if.break(i1 %done, i64 %a.late)
  %c = call i64 @llvm.amdgcn.else.break(i64 %b, i64 %a.twin)
  %c.twin = call i64 @llvm.amdgcn.else.break(i64 %b, i64 %a.twin)
  %c.late = call i64 @llvm.amdgcn.else.break(i64 %b.late, i64 %a.twin)
  %two = call i64 @llvm.amdgcn.else.break(i64 %c, i64 %c.twin)
  %three = call i64 @llvm.amdgcn.else.break(i64 %two, i64 %c.late)
  %all = call i64 @llvm.amdgcn.else.break(i64 %three, i64 %b.twin)
  %only.in.arm = call i64 @llvm.amdgcn.else.break(i64 %all, i64 %left)
  %big = icmp uge i32 %twice, 28
  %inner = call { i1, i64 } @llvm.amdgcn.if(i1 %big)
  %any.big = extractvalue { i1, i64 } %inner, 0
  %skipped = extractvalue { i1, i64 } %inner, 1
  br i1 %any.big, label %arm, label %join

arm:
  br label %join

join:
  %leaving = phi i64 [ %only.in.arm, %arm ], [ %all, %finish ]
  call void @llvm.amdgcn.end.cf(i64 %skipped)
  br label %latch

latch:
  %left.next = phi i64 [ %leaving, %join ], [ %left, %head ]
  call void @llvm.amdgcn.end.cf(i64 %busy)
  %only.after = call i64 @llvm.amdgcn.else.break(i64 %left.next, i64 %now)
  %all.left = call i1 @llvm.amdgcn.loop(i64 %left.next)
  br i1 %all.left, label %exit, label %head

exit:
  call void @llvm.amdgcn.end.cf(i64 %only.after)
  ret i32 %twice
}
