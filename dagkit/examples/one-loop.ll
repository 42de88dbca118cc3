; do { n *= 2 } while (n < 20): a loop that tests at its end.
target triple = "amdgcn--"

define i32 @double_up(i32 %x) {
entry:
  br label %again

again:
  %n = phi i32 [ %x, %entry ], [ %twice, %again ]
  %twice = shl i32 %n, 1
  %done = icmp uge i32 %twice, 20
  br i1 %done, label %exit, label %again

exit:
  ret i32 %twice
}
