"""The forms that a kernel goes through: what each may hold, and how it is checked and printed."""
