"""Figures drawn with matplotlib."""

import logging

# As it is imported, matplotlib remarks on its font cache and its folders, which would pass for regdiag's warnings.
logging.getLogger("matplotlib").setLevel(logging.ERROR)
