; LLVM 22 fails an assertion on this while it legalizes types: "Invalid truncate node, src < dst!"
target triple = "amdgcn-amd-amdhsa"

define <2 x i2> @narrow(<2 x i8> %a) {
  %r = trunc <2 x i8> %a to <2 x i2>
  ret <2 x i2> %r
}
