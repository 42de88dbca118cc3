"""The SelectionDAG: one graph per basic block, from IR instructions to machine instructions."""
