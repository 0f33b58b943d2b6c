"""A model zoo for medical imaging.

The public names are listed in `__init__.pyi`, and imported on first use, so that `import zoo`
does not wait for torch.
"""

from importlib.metadata import version

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__all__.remove("testing")  # a module, which `from zoo import *` should not bring in
__version__ = version("medzoo")
