"""From a request to x and y: options, selection, keys and limits."""
