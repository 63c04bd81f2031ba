pkgconfig_DATA = gpuring.pc
