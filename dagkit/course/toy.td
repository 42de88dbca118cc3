// The least that llvm-tblgen takes for a target: registers, and a few instructions.
include "llvm/Target/Target.td"

foreach i = 0...3 in
  def R#i : Register<"r"#i> { let Namespace = "Toy"; }
def GPR : RegisterClass<"Toy", [i32], 32, (sequence "R%u", 0, 3)>;

class Binary<string mnemonic> : Instruction {
  let Namespace = "Toy";
  let OutOperandList = (outs GPR:$rd);
  let InOperandList = (ins GPR:$a, GPR:$b);
  let AsmString = mnemonic # " $rd, $a, $b";
  let hasSideEffects = 0;
}
def MAX : Binary<"max">;
def MAXU : Binary<"maxu">;
def ANDN : Binary<"andn">; // a & ~b

def ToyInstrInfo : InstrInfo;
def Toy : Target { let InstructionSet = ToyInstrInfo; }
