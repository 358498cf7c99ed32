"""What people ask of the fleet, and do to it. It returns data, and never prints."""
