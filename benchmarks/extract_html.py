"""Prints the CPU seconds that trafilatura takes for the given pages, leaving out its start-up."""

import sys
import time
from pathlib import Path

import trafilatura


def extract(page: bytes) -> None:
    trafilatura.extract(page, output_format="markdown", include_links=True, include_tables=True)


pages = [Path(name).read_bytes() for name in sys.argv[1:]]
extract(pages[0])
began = time.process_time()
for page in pages:
    extract(page)
print(time.process_time() - began)
