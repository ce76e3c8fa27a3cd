"""One HTML page that shows runs side by side."""

from flpn.plot.page import write_page

__all__ = ["write_page"]
