"""Works out which copies of a source should exist, and makes the clusters match.

`snapshot` loads the policies and clusters, and `plan` merges what the policies want for one key.
`destination` carries out a plan on one cluster: `syncing` writes each copy with `apply`, and
`removal` deletes or orphans unwanted ones with `prune`. `preview` runs the same code as a dry run.

The engine knows no sync mode and no Redis, so the workers and the CLI can share it.
"""
