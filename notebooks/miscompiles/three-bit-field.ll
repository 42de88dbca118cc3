define i32 @score(i32 %word, i32 %bonus) {
  %field = trunc i32 %word to i3
  %moved = shl i3 %field, 2
  %top = and i3 %field, 4
  %same = icmp eq i3 %moved, %top
  %points = select i1 %same, i32 %bonus, i32 1
  %tripled = mul i32 %points, 3
  %total = add i32 %tripled, %word
  ret i32 %total
}

define i32 @average(i32 %a, i32 %b) {
  %sum = add i32 %a, %b
  %half = lshr i32 %sum, 1
  ret i32 %half
}
