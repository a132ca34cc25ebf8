"""`Presented`: what every result can do once it has a page."""

import os
from pathlib import Path

from firstcause.core.files import atomic_path


class Presented:
    def _page(self) -> str:
        raise NotImplementedError

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one page that works offline. With `path`, it is also written there."""
        page = self._page()
        if path is not None:
            with atomic_path(Path(path)) as scratch:
                scratch.write_bytes(page.encode())
        return page

    def _repr_html_(self) -> str:
        from firstcause.report.page import inline  # Matplotlib is slow to import

        return inline(self._page())
