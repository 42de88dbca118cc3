"""Everything runs: IR, the DAG at any step, and the final code. Whatever runs code is an `Executor`.

Start with `executor` and `memory`, which all share. Then read `interpreter` for the IR, `evaluator` for the
DAG, and `invoke` for a user's call. The executor of a target's assembly is in that target's folder.
"""
