"""Runs real API servers, etcd and Redis on loopback, without Docker or root.

`kubeferry demo`, `kubeferry sandbox` and the tests use these as local clusters. No container
runs, but `kubelet.py` can report Pods as a kubelet would.
"""
