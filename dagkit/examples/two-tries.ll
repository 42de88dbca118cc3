; A loop that gives up after two tries. All lanes count the tries alike, so that exit is uniform.
target triple = "amdgcn--"

define i32 @two_tries(i32 %x) {
entry:
  br label %head

head:
  %n = phi i32 [ %x, %entry ], [ %twice, %try ]
  %tries = phi i32 [ 0, %entry ], [ %next, %try ]
  %tired = icmp eq i32 %tries, 2
  br i1 %tired, label %exit, label %try

try:
  %twice = shl i32 %n, 1
  %next = add i32 %tries, 1
  %done = icmp uge i32 %twice, 20
  br i1 %done, label %exit, label %head

exit:
  %r = phi i32 [ 0, %head ], [ %twice, %try ]
  ret i32 %r
}
