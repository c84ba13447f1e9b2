"""One folder for each command: data and options go in, and a Report comes out."""
