"""Fast multi-label and partial multi-label learning."""

import lazy_loader as _lazy

from fastml._upgrades.names import redirect_old_modules as _redirect_old_modules

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so that the command line starts quickly.
__getattr__, __dir__, __all__ = _lazy.attach_stub(__name__, __file__)
_redirect_old_modules()
