"""Every method by its class. Each is imported when asked for, since trained ones need torch."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
