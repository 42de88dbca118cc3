"""Is a rewritten DAG right for all inputs?

`refine` holds the answer: that a new DAG refines an old one, or inputs on which it does not. docs/proofs.md
says what that means, and which file does what. Nothing here loads z3 until there is something to prove.
"""
