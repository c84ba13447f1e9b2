"""One file for each command: a request goes in and a Report comes out."""
