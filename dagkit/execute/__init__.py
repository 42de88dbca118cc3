"""Everything runs: IR, the DAG at any step, and the final code. `compare` sets them against each other."""
