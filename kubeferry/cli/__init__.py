"""The `kubeferry` command: one file for each verb."""
