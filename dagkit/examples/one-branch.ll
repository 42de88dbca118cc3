; An `if` with no `else`.
target triple = "amdgcn--"

define i32 @shrink_big(i32 %x) {
entry:
  %big = icmp sgt i32 %x, 5
  br i1 %big, label %shrink, label %join

shrink:
  %less = sub i32 %x, 3
  %half = lshr i32 %less, 1
  br label %join

join:
  %y = phi i32 [ %half, %shrink ], [ %x, %entry ]
  %r = add i32 %y, 50
  ret i32 %r
}
