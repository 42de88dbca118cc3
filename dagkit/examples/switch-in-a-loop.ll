; A loop around a uniform switch. Two cases may go round again, and the default takes every lane out.
target triple = "amdgcn--"

define i32 @pick_a_step(i32 %x, i32 inreg %mode) {
entry:
  br label %head

head:
  %n = phi i32 [ %x, %entry ], [ %twice, %double ], [ %more, %increase ]
  switch i32 %mode, label %exit [ i32 0, label %double
                                  i32 1, label %increase ]

double:
  %twice = shl i32 %n, 1
  %small = icmp ult i32 %twice, 20
  br i1 %small, label %head, label %exit

increase:
  %more = add i32 %n, 5
  %low = icmp ult i32 %more, 20
  br i1 %low, label %head, label %exit

exit:
  ret i32 %n
}
