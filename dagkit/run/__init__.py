"""Everything runs: IR, the DAG at any step, and the final code. Whatever runs code is an `Executor`.

| Part                    | Start with    | Then                                                |
|-------------------------|---------------|-----------------------------------------------------|
| What all of them share  | `executor`    | `memory`, `regions`, `calls`, `sequential`, `launch`|
| The IR interpreter      | `interpreter` | `instructions`, `intrinsics`                        |
| The DAG evaluator       | `evaluator`   | `nodes`                                             |
| Calling a function      | `invoke`      | `arguments`                                         |

The executor of a target's assembly is in that target's folder.
"""
