; One file for each row of the table in docs/supported-ir.md. A line with two semicolons starts a file.

;; Integers of 1 to 64 bits
define i33 @f(i33 %a, i7 %b, i1 %c, i64 %d) {
  %e = sext i7 %b to i33
  %f = zext i1 %c to i33
  %g = trunc i64 %d to i33
  %h = add i33 %a, %e
  %i = mul i33 %h, %g
  %j = sub i33 %i, %f
  %k = shl i33 %j, 3
  %l = ashr i33 %k, %f
  %m = lshr i33 %l, 1
  %n = and i33 %m, %a
  %o = or i33 %n, %e
  %p = xor i33 %o, %g
  %q = icmp slt i33 %p, %a
  %r = select i1 %q, i33 %p, i33 %j
  %s = freeze i33 %r
  ret i33 %s
}

;; Integer division and remainder
define i64 @f(i32 %a, i32 %b, i64 %c, i8 %d) {
  %e = sdiv i32 %a, %b
  %f = urem i32 %e, 10
  %g = zext i32 %f to i64
  %h = udiv i64 %c, %g
  %i = srem i8 %d, -7
  %j = sext i8 %i to i64
  %r = add i64 %h, %j
  ret i64 %r
}

;; Float and double arithmetic
define double @f(float %a, float %b, double %c) {
  %d = fadd float %a, %b
  %e = fmul float %d, 1.5
  %f = fneg float %e
  %g = fpext float %f to double
  %h = fsub double %c, %g
  %i = fcmp ult double %h, %c
  %j = fptrunc double %h to float
  %k = fpext float %j to double
  %r = select i1 %i, double %k, double %h
  ret double %r
}

;; Conversions between integers and floats
define i64 @f(i64 %a, i16 %b) {
  %c = uitofp i64 %a to float
  %d = sitofp i16 %b to double
  %e = fptoui float %c to i64
  %f = fptosi double %d to i64
  %r = add i64 %e, %f
  ret i64 %r
}

;; Floating-point division
define double @f(float %a, double %b) {
  %c = fdiv float 1.0, %a
  %d = fpext float %c to double
  %r = fdiv double %d, %b
  ret double %r
}

;; Square roots
define double @f(double %a) {
  %r = call double @llvm.sqrt.f64(double %a)
  ret double %r
}

;; Branches
define i32 @f(i32 %a, i32 %b, i2 %n) {
entry:
  br label %loop
loop:
  %x = phi i32 [ %a, %entry ], [ %y, %again ]
  %y = phi i32 [ %b, %entry ], [ %x, %again ]
  %i = phi i2 [ %n, %entry ], [ %j, %again ]
  switch i2 %i, label %never [ i2 0, label %done  i2 1, label %again  i2 2, label %again  i2 3, label %again ]
again:
  %j = sub i2 %i, 1
  br label %loop
never:
  unreachable
done:
  ret i32 %x
}

;; Loops with several entries
define i32 @f(i1 %c, i32 %n) {
entry:
  br i1 %c, label %a, label %b
a:
  %x = phi i32 [ %n, %entry ], [ %half, %b ]
  %less = lshr i32 %x, 3
  br label %b
b:
  %y = phi i32 [ %n, %entry ], [ %less, %a ]
  %half = lshr i32 %y, 1
  %more = icmp ugt i32 %half, 9
  br i1 %more, label %a, label %done
done:
  ret i32 %half
}

;; Loads and stores
define i24 @f(ptr %p, ptr addrspace(1) %q, i2 %i) {
  %a = load volatile i24, ptr %p, align 1
  %b = getelementptr { i8, [4 x i24] }, ptr addrspace(1) %q, i32 1, i32 1, i2 %i
  store i24 %a, ptr addrspace(1) %b, align 2
  ret i24 %a
}

;; Local arrays and structs
define i16 @f(i16 %a, i1 %c) {
  %m = alloca { i8, [2 x i16] }, STACK
  call void @llvm.lifetime.start(ptr STACK %m)
  store { i8, [2 x i16] } { i8 1, [2 x i16] [i16 2, i16 3] }, ptr STACK %m
  %i = zext i1 %c to i32
  %p = getelementptr { i8, [2 x i16] }, ptr STACK %m, i32 0, i32 1, i32 %i
  store i16 %a, ptr STACK %p
  %all = load { i8, [2 x i16] }, ptr STACK %m
  call void @llvm.lifetime.end(ptr STACK %m)
  %r = extractvalue { i8, [2 x i16] } %all, 1, 0
  ret i16 %r
}

;; Variable-sized allocas
define i32 @f(i32 %a, i4 %n) {
  %saved = call ptr STACK @llvm.stacksave()
  %m = alloca i32, i4 %n, STACK
  store volatile i32 %a, ptr STACK %m
  %r = load volatile i32, ptr STACK %m
  call void @llvm.stackrestore(ptr STACK %saved)
  ret i32 %r
}

;; Global variables
@text = private addrspace(1) constant [4 x i8] c"abc\00"
@last = addrspace(1) global { i8, ptr addrspace(1) } { i8 1, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @text, i64 2) }
@count = addrspace(1) global i8 0
define i8 @f() {
  %p = load ptr addrspace(1), ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @last, i64 8)
  %r = load i8, ptr addrspace(1) %p
  store i8 %r, ptr addrspace(1) @count
  ret i8 %r
}

;; Relative lookup tables
@text = private constant [4 x i8] c"abc\00"
@table = private constant [1 x i32] [i32 trunc (i64 sub (i64 ptrtoint (ptr @text to i64), i64 ptrtoint (ptr @table to i64)) to i32)]
define i8 @f() {
  %p = call ptr @llvm.load.relative.i64(ptr @table, i64 0)
  %r = load i8, ptr %p
  ret i8 %r
}

;; Pointer casts
define i64 @f(ptr addrspace(1) %p, i64 %a) {
  %q = addrspacecast ptr addrspace(1) %p to ptr
  %b = ptrtoint ptr %q to i64
  %c = inttoptr i64 %b to ptr
  store i64 %a, ptr %c
  %r = ptrtoaddr ptr %c to i64
  ret i64 %r
}

;; Structs as arguments and results
define { i32, double } @f({ i32, double } %s, ptr STACK byval([5 x i32]) align 4 %p) {
  %q = getelementptr i32, ptr STACK %p, i32 4
  %a = load i32, ptr STACK %q
  %r = insertvalue { i32, double } %s, i32 %a, 0
  ret { i32, double } %r
}

;; Vectors
define i16 @f(<4 x i16> %a, <4 x i16> %b, i2 %i, ptr %p) {
  %c = add <4 x i16> %a, splat (i16 3)
  %d = shufflevector <4 x i16> %c, <4 x i16> %b, <4 x i32> <i32 7, i32 0, i32 5, i32 2>
  %e = insertelement <4 x i16> %d, i16 9, i2 %i
  %f = icmp ult <4 x i16> %e, %b
  store <4 x i1> %f, ptr %p
  %g = load <4 x i1>, ptr %p
  %h = select <4 x i1> %g, <4 x i16> %e, <4 x i16> %a
  %j = getelementptr i8, ptr %p, <2 x i64> <i64 4, i64 8>
  %k = extractelement <2 x ptr> %j, i32 1
  %l = extractelement <4 x i16> %h, i2 %i
  store i16 %l, ptr %k
  %r = call i16 @llvm.vector.reduce.add.v4i16(<4 x i16> %h)
  ret i16 %r
}

;; Memory intrinsics
define void @f(ptr noalias %p, ptr noalias %q, i8 %byte, i4 %n) {
  %length = zext i4 %n to i64
  call void @llvm.memset.p0.i64(ptr %p, i8 %byte, i64 %length, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %q, ptr %p, i64 19, i1 false)
  %next = getelementptr i8, ptr %q, i64 1
  call void @llvm.memmove.p0.p0.i64(ptr %next, ptr %q, i64 %length, i1 false)
  ret void
}

;; Integer intrinsics
define i32 @f(i32 %a, i32 %b) {
  %c = call i32 @llvm.smin.i32(i32 %a, i32 %b)
  %d = call i32 @llvm.abs.i32(i32 %c, i1 false)
  %e = call i32 @llvm.ctlz.i32(i32 %d, i1 false)
  %f = call i32 @llvm.fshl.i32(i32 %a, i32 %b, i32 %e)
  %g = call i32 @llvm.bswap.i32(i32 %f)
  %h = call i32 @llvm.bitreverse.i32(i32 %g)
  %i = call i32 @llvm.ctpop.i32(i32 %b)
  %j = call i32 @llvm.cttz.i32(i32 %a, i1 false)
  %k = call i32 @llvm.ucmp.i32.i32(i32 %i, i32 %j)
  %l = call i32 @llvm.umax.i32(i32 %k, i32 %j)
  %r = call i32 @llvm.fshr.i32(i32 %h, i32 %l, i32 %i)
  ret i32 %r
}

;; Saturating and overflow intrinsics
define { i16, i1 } @f(i16 %a, i16 %b, float %x) {
  %c = call i16 @llvm.sadd.sat.i16(i16 %a, i16 %b)
  %d = call i16 @llvm.usub.sat.i16(i16 %c, i16 %b)
  %e = call i16 @llvm.sshl.sat.i16(i16 %d, i16 2)
  %f = call i16 @llvm.fptoui.sat.i16.f32(float %x)
  %r = call { i16, i1 } @llvm.smul.with.overflow.i16(i16 %e, i16 %f)
  ret { i16, i1 } %r
}

;; Floating-point intrinsics
define float @f(float %a, float %b) {
  %c = call float @llvm.fabs.f32(float %a)
  %d = call float @llvm.fmuladd.f32(float %c, float %b, float %a)
  %e = call float @llvm.minnum.f32(float %d, float 9.0)
  %f = call float @llvm.maxnum.f32(float %e, float 1.0)
  %g = call float @llvm.copysign.f32(float %f, float %b)
  %finite = call i1 @llvm.is.fpclass.f32(float %a, i32 504)
  %r = select i1 %finite, float %g, float 0.0
  ret float %r
}

;; Hints
define i1 @f(i1 %a, i1 %b, ptr %p) {
  call void @llvm.assume(i1 %a)
  call void @llvm.prefetch.p0(ptr %p, i32 0, i32 3, i32 1)
  %r = call i1 @llvm.expect.i1(i1 %b, i1 true)
  br i1 %a, label %fine, label %stop
stop:
  call void @llvm.trap()
  unreachable
fine:
  ret i1 %r
}

;; Calls
declare i32 @outside(i32)
define i32 @f(i32 %a, i1 %c) {
  %b = call i32 @outside(i32 %a)
  %callee = select i1 %c, ptr @g, ptr @outside
  %r = call i32 %callee(i32 %b)
  ret i32 %r
}
define i32 @g(i32 %a) {
  ret i32 %a
}

;; Variadic calls
declare i32 @report(i32, ...)
define i32 @f(i32 %x, i64 %y, double %z) {
  %a = call i32 (i32, ...) @report(i32 %x)
  %b = call i32 (i32, ...) @report(i32 %a, double %z, i64 %y, i8 3, i32 %x, i32 5, i32 6, i32 %a, double 0.5)
  ret i32 %b
}

;; The C library's mathematics
define float @f(float %a) {
  %r = call float @llvm.floor.f32(float %a)
  ret float %r
}

;; Floating-point remainder
define float @f(float %a) {
  %r = frem float %a, 2.0
  ret float %r
}

;; Wider integers
define i128 @f(i128 %a) {
  ret i128 %a
}

;; Other floating-point types
define half @f(half %a) {
  ret half %a
}

;; Scalable vectors
define void @f(<vscale x 2 x i32> %a) {
  ret void
}

;; Atomics
define i32 @f(ptr %p) {
  %r = atomicrmw add ptr %p, i32 1 seq_cst
  ret i32 %r
}

;; Exceptions
define void @f() personality ptr null {
  resume i32 0
}

;; Varargs
define i32 @f(ptr %list, ...) {
  %r = va_arg ptr %list, i32
  ret i32 %r
}

;; Inline assembly
define void @f() {
  call void asm sideeffect "", ""()
  ret void
}

;; Computed branches
define void @f(ptr %p) {
  indirectbr ptr %p, [label %next]
next:
  ret void
}

;; Thread-local variables
@mine = thread_local global i32 0

;; Aliases
@g = global i32 0
@other = alias i32, ptr @g
