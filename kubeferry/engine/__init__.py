"""Plans what should exist, and makes it so. It knows no sync mode, and no Redis."""
