"""What both ends of the connection between an agent and `serve` share.

The connection is a WebSocket. It starts with the JSON messages of a login, and then carries an
HTTP/2 session with one stream for each TCP connection to the agent's API server.

A WebSocket, a stream and a TCP connection are all asyncio transports, so `splice` can join any two.
Each is handed over with its reading paused, so that no data arrives before it has a destination.
"""
