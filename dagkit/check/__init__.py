"""Does compiled code still do what its source says?

`compare` runs each of the `stages` on some `inputs`, and holds what happens against the `reference`. A case
that differs is made small by `shrink`, and put into words by `wording` for the `verdict`.
"""
