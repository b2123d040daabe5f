"""Lets other libraries choose a scan's columns and rows.

`arrow_filter` and `polars_filter` translate a library's filter into a `condition` for the server.
`dataset` and `lazy_frame` are what the libraries read. Each is imported at its first use, since
pyarrow.dataset alone takes longer to import than this whole package.
"""
