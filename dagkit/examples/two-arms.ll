; One step of the Collatz sequence: an `if` with an `else`.
target triple = "amdgcn--"

define i32 @collatz(i32 %x) {
entry:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %grow, label %halve

grow:
  %triple = mul i32 %x, 3
  %grown = add i32 %triple, 1
  br label %join

halve:
  %half = lshr i32 %x, 1
  br label %join

join:
  %r = phi i32 [ %grown, %grow ], [ %half, %halve ]
  ret i32 %r
}
