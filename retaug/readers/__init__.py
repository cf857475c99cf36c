"""What turns an input and its neighbors into an output. Nothing outside asks which kind it has."""
