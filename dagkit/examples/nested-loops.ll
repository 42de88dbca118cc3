; Two loops, one inside the other, and one exit that leaves both.
target triple = "amdgcn--"

define i32 @stride_past(i32 %end, i32 %stride) {
entry:
  br label %outer

outer:
  %start = phi i32 [ 0, %entry ], [ %next, %body ]
  br label %inner

inner:
  %n = phi i32 [ %start, %outer ], [ %next, %body ]
  %short = icmp ult i32 %n, %end
  br i1 %short, label %body, label %exit

body:
  %next = add i32 %n, %stride
  %odd = trunc i32 %next to i1
  br i1 %odd, label %inner, label %outer

exit:
  ret i32 %n
}
