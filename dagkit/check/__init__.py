"""Does compiled code still do what its source says?

`compare` runs each of the `stages` on some `inputs` and their `variants`, and holds what happens against the
`reference`. A case that differs is made small by `shrink`, and put into words by `wording`. `own_steps` hands
the caller's steps to the `prover`, or makes sure that an input depends on them. All that gives the `verdict`.
"""
