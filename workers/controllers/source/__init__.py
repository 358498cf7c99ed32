"""The source controller. It keeps one source's copies in sync.

`controller.py` plans and writes. `reports.py` turns the results into reports for the queue, and
`write_back.py` updates the source as its policies ask, such as by setting its status.
"""
