"""The kubelet API of virtual Nodes: `kubectl logs`, `exec`, `attach` and `port-forward`.

The hub and each tenant call on a port of their own, so the port says which cluster calls. A
certificate could not say that, because a tenant can claim to have any client CA.

`service` assigns the ports, and keeps a `listener` on each. `tls` sets up a port's handshakes, with
the serving certificate from `certificates`, a `keypair` that `signing` has the calling cluster
sign. Each connection then gets a thread, which runs a `session`: `requests` validates the request,
`access` authorises the caller and finds the Pod's copy, `upstream` asks the copy's API server, and
`relay` passes the bytes on.
"""
