"""x86-64 with SSE2: System V calls, AT&T syntax and position-independent code."""
