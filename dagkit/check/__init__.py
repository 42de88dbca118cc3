"""Does compiled code still do what its source says?

`compare` joins two answers into the `verdict`. One is proofs: `own_steps` hands the caller's steps to
`prove/`, and `replay` turns what that finds into inputs. The other is tests: `comparison` runs each of the
`stages` on some `inputs` and their `variants`, and holds what happens against the `reference`. A case that
differs is made small by `shrink`, and put into words by `wording`.
"""
