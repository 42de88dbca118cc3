"""LLVM IR: its types and values, and how to read, check and print it.

| Part            | Files                                                                                   |
|-----------------|-----------------------------------------------------------------------------------------|
| What IR is      | `types`, `values`, `layout`, `intrinsics`; each instruction's record is in `ops/`       |
| Reading it      | `source`, `syntax` with `grammar.lark`, then `parser` with its three readers            |
| Its other words | `attributes`, `metadata`: which are honoured, which are skipped, and which are refused  |
| Checking it     | `verifier`, `limits`                                                                    |
| Asking about it | `cfg`, `addresses`, `printer`                                                           |
"""
