target datalayout = "e-m:e-p:32:32-i64:64-n32-S128"
target triple = "riscv32-unknown-unknown-elf"

@days_in_month.days = internal unnamed_addr constant [12 x i8] c"\1F\1C\1F\1E\1F\1E\1F\1F\1E\1F\1E\1F", align 1

define i32 @blend(i32 %a, i32 %b) {
entry:
  %add = add i32 %b, %a
  %xor = xor i32 %b, %a
  %mul = mul i32 %add, %xor
  %and = and i32 %b, %a
  %sub = sub i32 %mul, %and
  ret i32 %sub
}

define i32 @next_field(i32 %a, i32 %b) {
entry:
  %shr = lshr i32 %a, 4
  %and = and i32 %shr, 255
  %add = add i32 %b, 1
  %add1 = add i32 %add, %and
  ret i32 %add1
}

define i32 @hash(i32 %a, i32 %b) {
entry:
  %shr = lshr i32 %b, 15
  %xor = xor i32 %shr, %a
  %mul = mul i32 %xor, -1640531535
  ret i32 %mul
}

define void @accumulate(ptr captures(none) %p) {
entry:
  %0 = load i8, ptr %p, align 4
  %conv = sext i8 %0 to i32
  %depth = getelementptr inbounds nuw i8, ptr %p, i32 2
  %1 = load i16, ptr %depth, align 2
  %conv1 = sext i16 %1 to i32
  %mul = mul nsw i32 %conv1, %conv
  %total = getelementptr inbounds nuw i8, ptr %p, i32 4
  %2 = load i32, ptr %total, align 4
  %add = add nsw i32 %mul, %2
  store i32 %add, ptr %total, align 4
  %shade = getelementptr inbounds nuw i8, ptr %p, i32 1
  %3 = load i8, ptr %shade, align 1
  %4 = xor i8 %3, 1
  store i8 %4, ptr %shade, align 1
  ret void
}

define range(i32 0, 3) i32 @between(i32 %a, i32 %b) {
entry:
  %cmp = icmp sge i32 %a, %b
  %conv = zext i1 %cmp to i32
  %sub = sub nsw i32 %a, %b
  %cmp1 = icmp ne i32 %sub, 3
  %conv2 = zext i1 %cmp1 to i32
  %add = add nuw nsw i32 %conv2, %conv
  ret i32 %add
}

define i32 @gcd(i32 %a, i32 %b) {
entry:
  %tobool.not4 = icmp eq i32 %b, 0
  br i1 %tobool.not4, label %while.end, label %while.body

while.body:
  %a.addr.06 = phi i32 [ %b.addr.05, %while.body ], [ %a, %entry ]
  %b.addr.05 = phi i32 [ %rem, %while.body ], [ %b, %entry ]
  %rem = urem i32 %a.addr.06, %b.addr.05
  %tobool.not = icmp eq i32 %rem, 0
  br i1 %tobool.not, label %while.end, label %while.body

while.end:
  %a.addr.0.lcssa = phi i32 [ %a, %entry ], [ %b.addr.05, %while.body ]
  ret i32 %a.addr.0.lcssa
}

define i32 @collatz(i32 %a, i32 %b) {
entry:
  %rem = urem i32 %a, 1000
  %add = add nuw nsw i32 %rem, 1
  %rem1 = urem i32 %b, 200
  %cmp.not11 = icmp ne i32 %rem, 0
  %cmp212 = icmp ne i32 %rem1, 0
  %or.cond13 = and i1 %cmp.not11, %cmp212
  br i1 %or.cond13, label %while.body, label %while.end

while.body:
  %steps.015 = phi i32 [ %inc, %while.body ], [ 0, %entry ]
  %n.014 = phi i32 [ %cond, %while.body ], [ %add, %entry ]
  %and = and i32 %n.014, 1
  %tobool.not = icmp eq i32 %and, 0
  %mul = mul i32 %n.014, 3
  %add3 = add i32 %mul, 1
  %div10 = lshr exact i32 %n.014, 1
  %cond = select i1 %tobool.not, i32 %div10, i32 %add3
  %inc = add nuw nsw i32 %steps.015, 1
  %cmp.not = icmp ne i32 %cond, 1
  %cmp2 = icmp samesign ult i32 %inc, %rem1
  %or.cond = select i1 %cmp.not, i1 %cmp2, i1 false
  br i1 %or.cond, label %while.body, label %while.end.loopexit

while.end.loopexit:
  %0 = xor i32 %inc, %cond
  br label %while.end

while.end:
  %steps.0.lcssa = phi i32 [ %add, %entry ], [ %0, %while.end.loopexit ]
  ret i32 %steps.0.lcssa
}

define i32 @crc32_word(i32 %a, i32 %b) {
entry:
  %0 = xor i32 %a, %b
  %xor = xor i32 %0, -1
  br label %for.body

for.cond.cleanup:
  %not3 = xor i32 %xor2, -1
  ret i32 %not3

for.body:
  %i.08 = phi i32 [ 0, %entry ], [ %inc, %for.body ]
  %crc.07 = phi i32 [ %xor, %entry ], [ %xor2, %for.body ]
  %shr = lshr i32 %crc.07, 1
  %and = and i32 %crc.07, 1
  %1 = icmp eq i32 %and, 0
  %and1 = select i1 %1, i32 0, i32 -306674912
  %xor2 = xor i32 %and1, %shr
  %inc = add nuw nsw i32 %i.08, 1
  %exitcond.not = icmp eq i32 %inc, 32
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

define i32 @mix64(i32 %a, i32 %b) {
entry:
  %conv = zext i32 %a to i64
  %shl = shl nuw i64 %conv, 32
  %conv1 = zext i32 %b to i64
  %or = or disjoint i64 %shl, %conv1
  %shr = lshr i64 %or, 31
  %xor = xor i64 %shr, %or
  %mul = mul i64 %xor, 9202493588570546565
  %shr2 = lshr i64 %mul, 27
  %xor3 = xor i64 %shr2, %mul
  %and = and i32 %b, 31
  %sh_prom = zext nneg i32 %and to i64
  %shr4 = lshr i64 %xor3, %sh_prom
  %conv5 = trunc i64 %shr4 to i32
  ret i32 %conv5
}

define range(i32 -1000, 70001) i32 @rotate_and_clamp(i32 %a, i32 %b) {
entry:
  %or = tail call i32 @llvm.fshl.i32(i32 %a, i32 %a, i32 %b)
  %0 = tail call i32 @llvm.smax.i32(i32 %or, i32 -1000)
  %cond6 = tail call i32 @llvm.smin.i32(i32 %0, i32 70000)
  ret i32 %cond6
}

define i32 @sort_bytes(i32 %a, i32 %b) {
entry:
  %v = alloca [8 x i8], align 1
  call void @llvm.lifetime.start.p0(ptr nonnull %v)
  br label %for.body

for.body:
  %i.059 = phi i32 [ 0, %entry ], [ %inc, %for.body ]
  %mul = shl nuw nsw i32 %i.059, 3
  %shr = lshr i32 %a, %mul
  %conv = trunc i32 %shr to i8
  %arrayidx = getelementptr inbounds nuw i8, ptr %v, i32 %i.059
  store i8 %conv, ptr %arrayidx, align 1
  %shr2 = lshr i32 %b, %mul
  %conv3 = trunc i32 %shr2 to i8
  %arrayidx4 = getelementptr inbounds nuw i8, ptr %arrayidx, i32 4
  store i8 %conv3, ptr %arrayidx4, align 1
  %inc = add nuw nsw i32 %i.059, 1
  %exitcond.not = icmp eq i32 %inc, 4
  br i1 %exitcond.not, label %for.cond11.preheader, label %for.body

for.cond11.preheader:
  %i5.061 = phi i32 [ %inc31, %for.cond.cleanup20 ], [ 1, %for.body ]
  br label %land.rhs

for.cond.cleanup9:
  %arrayidx33 = getelementptr inbounds nuw i8, ptr %v, i32 1
  %0 = load i8, ptr %arrayidx33, align 1
  %conv34 = zext i8 %0 to i32
  %arrayidx35 = getelementptr inbounds nuw i8, ptr %v, i32 3
  %1 = load i8, ptr %arrayidx35, align 1
  %conv36 = zext i8 %1 to i32
  %shl = shl nuw nsw i32 %conv36, 8
  %or = or disjoint i32 %shl, %conv34
  %arrayidx37 = getelementptr inbounds nuw i8, ptr %v, i32 4
  %2 = load i8, ptr %arrayidx37, align 1
  %conv38 = zext i8 %2 to i32
  %shl39 = shl nuw nsw i32 %conv38, 16
  %or40 = or disjoint i32 %or, %shl39
  %arrayidx41 = getelementptr inbounds nuw i8, ptr %v, i32 6
  %3 = load i8, ptr %arrayidx41, align 1
  %conv42 = zext i8 %3 to i32
  %shl43 = shl nuw i32 %conv42, 24
  %or44 = or disjoint i32 %or40, %shl43
  call void @llvm.lifetime.end.p0(ptr nonnull %v)
  ret i32 %or44

land.rhs:
  %j.060 = phi i32 [ %i5.061, %for.cond11.preheader ], [ %dec, %for.body21 ]
  %4 = getelementptr i8, ptr %v, i32 %j.060
  %arrayidx14 = getelementptr i8, ptr %4, i32 -1
  %5 = load i8, ptr %arrayidx14, align 1
  %6 = load i8, ptr %4, align 1
  %cmp18 = icmp ugt i8 %5, %6
  br i1 %cmp18, label %for.body21, label %for.cond.cleanup20

for.cond.cleanup20:
  %inc31 = add nuw nsw i32 %i5.061, 1
  %exitcond62.not = icmp eq i32 %inc31, 8
  br i1 %exitcond62.not, label %for.cond.cleanup9, label %for.cond11.preheader

for.body21:
  store i8 %5, ptr %4, align 1
  store i8 %6, ptr %arrayidx14, align 1
  %dec = add nsw i32 %j.060, -1
  %cmp12 = icmp sgt i32 %j.060, 1
  br i1 %cmp12, label %land.rhs, label %for.cond.cleanup20
}

define range(i32 0, 257) i32 @days_in_month(i32 %a, i32 %b) {
entry:
  %rem = urem i32 %a, 12
  %arrayidx = getelementptr inbounds nuw i8, ptr @days_in_month.days, i32 %rem
  %0 = load i8, ptr %arrayidx, align 1
  %cmp = icmp eq i32 %rem, 1
  %rem2 = and i32 %b, 3
  %cmp3 = icmp eq i32 %rem2, 0
  %or.cond = and i1 %cmp, %cmp3
  br i1 %or.cond, label %land.rhs, label %land.end

land.rhs:
  %rem5 = urem i32 %b, 100
  %cmp6.not = icmp eq i32 %rem5, 0
  br i1 %cmp6.not, label %lor.rhs, label %land.end

lor.rhs:
  %rem8 = urem i32 %b, 400
  %cmp9 = icmp eq i32 %rem8, 0
  %1 = zext i1 %cmp9 to i32
  br label %land.end

land.end:
  %land.ext = phi i32 [ %1, %lor.rhs ], [ 0, %entry ], [ 1, %land.rhs ]
  %conv = zext i8 %0 to i32
  %add = add nuw nsw i32 %land.ext, %conv
  ret i32 %add
}

define i32 @tiny_vm(i32 %a, i32 %b) {
entry:
  %tobool.not21 = icmp eq i32 %a, 0
  br i1 %tobool.not21, label %for.end, label %for.body

for.body:
  %acc.023 = phi i32 [ %acc.1, %for.inc ], [ %b, %entry ]
  %a.addr.022 = phi i32 [ %shr8, %for.inc ], [ %a, %entry ]
  %and = and i32 %a.addr.022, 7
  switch i32 %and, label %sw.default [
    i32 0, label %sw.bb
    i32 1, label %sw.bb1
    i32 2, label %sw.bb2
    i32 5, label %sw.bb5
  ]

sw.bb:
  %add = add i32 %acc.023, 7
  br label %for.inc

sw.bb1:
  %shl = shl i32 %acc.023, 3
  %xor = xor i32 %shl, %acc.023
  br label %for.inc

sw.bb2:
  %and3 = and i32 %acc.023, 1
  %0 = xor i32 %and3, 1
  %spec.select = lshr exact i32 %acc.023, %0
  br label %for.inc

sw.bb5:
  %rem = urem i32 %acc.023, 5
  %cmp = icmp eq i32 %rem, 0
  br i1 %cmp, label %cleanup, label %sw.default

sw.default:
  %mul = mul i32 %acc.023, 3
  %sub = sub i32 %mul, %b
  br label %for.inc

for.inc:
  %acc.1 = phi i32 [ %sub, %sw.default ], [ %add, %sw.bb ], [ %xor, %sw.bb1 ], [ %spec.select, %sw.bb2 ]
  %shr8 = lshr i32 %a.addr.022, 3
  %tobool.not = icmp eq i32 %shr8, 0
  br i1 %tobool.not, label %for.end, label %for.body

for.end:
  %acc.0.lcssa = phi i32 [ %b, %entry ], [ %acc.1, %for.inc ]
  %not = xor i32 %acc.0.lcssa, -1
  br label %cleanup

cleanup:
  %retval.0 = phi i32 [ %not, %for.end ], [ %acc.023, %sw.bb5 ]
  ret i32 %retval.0
}

define i32 @find_pair(i32 %a, i32 %b) {
entry:
  %rem = and i32 %a, 127
  %rem6 = urem i32 %b, 24
  br label %for.cond1.preheader

for.cond:
  %inc11 = add nuw nsw i32 %i.028, 1
  %exitcond = icmp eq i32 %inc11, 12
  br i1 %exitcond, label %cleanup12, label %for.cond1.preheader

for.cond1.preheader:
  %i.028 = phi i32 [ 1, %entry ], [ %inc11, %for.cond ]
  %retval.027 = phi i32 [ undef, %entry ], [ %retval.1, %for.cond ]
  br label %for.body4

for.body4:
  %j.026 = phi i32 [ %i.028, %for.cond1.preheader ], [ %inc, %if.end ]
  %mul = mul nuw nsw i32 %j.026, %i.028
  %cmp5.not = icmp eq i32 %mul, %rem
  br i1 %cmp5.not, label %if.then, label %if.end

if.then:
  %shl = shl nuw nsw i32 %i.028, 8
  %or = add nuw nsw i32 %j.026, %shl
  br label %cleanup

if.end:
  %add = add nuw nsw i32 %j.026, %i.028
  %cmp7 = icmp samesign ule i32 %add, %rem6
  %inc = add nuw nsw i32 %j.026, 1
  %cmp2 = icmp samesign ult i32 %j.026, 11
  %or.cond = select i1 %cmp7, i1 %cmp2, i1 false
  br i1 %or.cond, label %for.body4, label %cleanup

cleanup:
  %retval.1 = phi i32 [ %or, %if.then ], [ %retval.027, %if.end ]
  br i1 %cmp5.not, label %cleanup12, label %for.cond

cleanup12:
  %spec.select = phi i32 [ %retval.1, %cleanup ], [ 0, %for.cond ]
  ret i32 %spec.select
}

define range(i32 -37481, 37481) i32 @signed_narrow(i32 %a, i32 %b) {
entry:
  %sext = shl i32 %a, 16
  %conv2 = ashr exact i32 %sext, 16
  %div = sdiv i32 %conv2, 7
  %sext15 = shl i32 %b, 24
  %conv3 = ashr exact i32 %sext15, 24
  %shr = ashr i32 %sext15, 26
  %add = add nsw i32 %div, %shr
  %or = or i32 %conv3, 1
  %rem = srem i32 %conv2, %or
  %cmp = icmp slt i32 %conv2, %conv3
  %conv9 = zext i1 %cmp to i32
  %add6 = add nsw i32 %add, %conv9
  %add10 = add nsw i32 %add6, %rem
  ret i32 %add10
}

define i32 @triangle(i32 %a, i32 %b) {
entry:
  %rem = urem i32 %a, 100
  %cmp4.not = icmp eq i32 %rem, 0
  br i1 %cmp4.not, label %for.cond.cleanup, label %for.cond.cleanup.loopexit

for.cond.cleanup.loopexit:
  %0 = add i32 %b, %a
  %1 = urem i32 %a, 100
  %2 = sub nuw i32 %a, %1
  %3 = xor i32 %2, -1
  %4 = add i32 %a, %3
  %5 = zext i32 %4 to i33
  %6 = add i32 %a, -2
  %7 = sub i32 %6, %2
  %8 = zext i32 %7 to i33
  %9 = mul i33 %5, %8
  %10 = lshr i33 %9, 1
  %11 = trunc nuw i33 %10 to i32
  %12 = add i32 %0, %11
  %13 = xor i32 %2, -1
  %14 = add i32 %12, %13
  br label %for.cond.cleanup

for.cond.cleanup:
  %sum.0.lcssa = phi i32 [ %b, %entry ], [ %14, %for.cond.cleanup.loopexit ]
  ret i32 %sum.0.lcssa
}

