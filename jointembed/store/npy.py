"""One reader of NumPy's headers at a time.

NumPy parses a header with `ast`. Before Python 3.11.8, that raises SystemError if a garbage
collection lets another thread parse meanwhile (https://github.com/python/cpython/issues/106905).
"""

import sys
import threading
from contextlib import nullcontext

reading_headers = threading.Lock() if sys.version_info < (3, 11, 8) else nullcontext()
