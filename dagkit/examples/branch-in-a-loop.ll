; The sum of the Collatz sequence from x down to 1.
target triple = "amdgcn--"

define i32 @collatz_sum(i32 %x) {
entry:
  br label %head

head:
  %n = phi i32 [ %x, %entry ], [ %next, %join ]
  %sum = phi i32 [ 0, %entry ], [ %total, %join ]
  %odd = trunc i32 %n to i1
  br i1 %odd, label %grow, label %halve

grow:
  %triple = mul i32 %n, 3
  %grown = add i32 %triple, 1
  br label %join

halve:
  %half = lshr i32 %n, 1
  br label %join

join:
  %next = phi i32 [ %grown, %grow ], [ %half, %halve ]
  %total = add i32 %sum, %n
  %done = icmp ule i32 %next, 1
  br i1 %done, label %exit, label %head

exit:
  %r = add i32 %total, 1
  ret i32 %r
}
