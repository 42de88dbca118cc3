; Two of the three ways through give a constant, which must be written while their lanes are still on.
target triple = "amdgcn--"

define i32 @classify(i32 %x) {
entry:
  %big = icmp sgt i32 %x, 5
  br i1 %big, label %test, label %join

test:
  %odd = trunc i32 %x to i1
  br i1 %odd, label %grow, label %reset

grow:
  %triple = mul i32 %x, 3
  br label %chosen

reset:
  br label %chosen

chosen:
  %kind = phi i32 [ %triple, %grow ], [ 1, %reset ]
  br label %join

join:
  %y = phi i32 [ %kind, %chosen ], [ 7, %entry ]
  %r = add i32 %y, 50
  ret i32 %r
}
