; p[8] = p[0] and p[9] = p[1] look like one copy of two bytes. But between them, what was stored
; at p[8] travels to p[1]: the wide load would have to come both before and after the wide store.
define void @store_cycle(ptr %p) {
  %p1 = getelementptr i8, ptr %p, i64 1
  %p7 = getelementptr i8, ptr %p, i64 7
  %p8 = getelementptr i8, ptr %p, i64 8
  %p9 = getelementptr i8, ptr %p, i64 9

  %first = load i8, ptr %p
  store i8 %first, ptr %p8

  %pair = load i16, ptr %p7, align 1
  %high = lshr i16 %pair, 8
  store i16 %high, ptr %p1, align 1

  %second = load i8, ptr %p1
  store i8 %second, ptr %p9
  ret void
}
