declare i32 @other(i32, i32)

define i32 @caller(i32 %x) {
  %r = call i32 @other(i32 7, i32 %x)
  ret i32 %r
}
