"""General statistics, each written once. Nothing here knows of tables or models."""
