"""Pictures and HTML pages from the JSON that cubesim's commands print."""
