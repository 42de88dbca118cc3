; while (n < 10) n += 3: a loop whose exit is not at its end.
target triple = "amdgcn--"

define i32 @climb(i32 %x) {
entry:
  br label %head

head:
  %n = phi i32 [ %x, %entry ], [ %more, %body ]
  %small = icmp ult i32 %n, 10
  br i1 %small, label %body, label %exit

body:
  %more = add i32 %n, 3
  br label %head

exit:
  ret i32 %n
}
