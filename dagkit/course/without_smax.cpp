// A rule that never fires. It makes `smax` illegal, as on a target that has only `smin`.
struct OpenLowering : TargetLowering {
  using TargetLowering::setOperationAction; // which is otherwise for a target's own constructor
};

SDValue combine(SDNode *N, SelectionDAG &DAG) {
  using Setter = void (TargetLoweringBase::*)(unsigned, MVT, TargetLowering::LegalizeAction);
  Setter SetAction = &OpenLowering::setOperationAction;
  auto &Lowering = const_cast<TargetLowering &>(DAG.getTargetLoweringInfo());
  (Lowering.*SetAction)(ISD::SMAX, MVT::i32, TargetLowering::Expand);
  return SDValue();
}
