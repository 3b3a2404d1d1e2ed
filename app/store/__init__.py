"""What the service keeps: records in a database, and immutable files in a storage."""
