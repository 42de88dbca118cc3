// (x + y) - smin(x, y)  ->  smax(x, y)
SDValue combine(SDNode *N, SelectionDAG &DAG) {
  SDValue X, Y;
  if (!sd_match(N, m_Sub(m_Add(m_Value(X), m_Value(Y)), m_SMin(m_Deferred(X), m_Deferred(Y)))))
    return SDValue();

  bool SavesWork = N->getOperand(0).hasOneUse() || N->getOperand(1).hasOneUse();
  EVT VT = N->getValueType(0);
  if (!SavesWork || !DAG.getTargetLoweringInfo().isOperationLegal(ISD::SMAX, VT))
    return SDValue();
  return DAG.getNode(ISD::SMAX, SDLoc(N), VT, X, Y);
}
