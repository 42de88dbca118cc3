"""Everything runs: IR, the DAG at any step, and the final code.

| Part                    | Start with    | Then                                                            |
|-------------------------|---------------|-----------------------------------------------------------------|
| What all of them share  | `executor`    | `memory`, `regions`, `loose`, `runner`, `places`                |
| The IR interpreter      | `interpreter` | `instructions`, `intrinsics`, `operations`                      |
| The DAG evaluator       | `evaluator`   | `frame`, `nodes`, `orders`                                      |
| Each target's code      | `simulators`  | `models`, `ptx/`, `wave/`, `native` with its `harness`          |
| Calling a function      | `run`         | `arguments`, `stages`                                           |
| The behaviour check     | `compare`     | `sampling`, `inputs`, `reference`, `shrink`, `blame`, `verdict` |

Only the files in the fourth row name a target.
"""
