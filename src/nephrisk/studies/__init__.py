"""Each study makes a Model. None imports another."""
