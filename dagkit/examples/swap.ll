define void @swap(ptr %p, ptr %q) {
  %a = load i32, ptr %p     ; a = *p
  %b = load i32, ptr %q     ; b = *q
  store i32 %b, ptr %p      ; *p = b
  store i32 %a, ptr %q      ; *q = a
  ret void
}
