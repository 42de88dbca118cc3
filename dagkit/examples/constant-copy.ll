target triple = "amdgcn-amd-amdhsa"
define i32 @pick(ptr addrspace(4) align 8 byref([32 x i8]) %arg, i32 %i) {
  %m = alloca [32 x i8], align 8, addrspace(5)
  call void @llvm.memcpy.p5.p4.i64(ptr addrspace(5) align 8 %m, ptr addrspace(4) align 8 %arg, i64 32, i1 false)
  %g = getelementptr inbounds i8, ptr addrspace(5) %m, i32 %i
  %v = load i32, ptr addrspace(5) %g
  ret i32 %v
}
