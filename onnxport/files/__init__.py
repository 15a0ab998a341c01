"""From a finished graph to a file on disk: name it, write it aside, and move it into place."""
