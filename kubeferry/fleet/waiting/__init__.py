"""Waits until policies are in sync or healthy.

`waiter.py` has the procedure. `policy.py` (for `wait`) and `fleet.py` (for `status --wait`) say
what is waited for, and how to ask the workers. `polling.py` is the loop behind every time-out.
"""
