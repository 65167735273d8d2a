"""A file cannot both use a built-in name and export it."""

CC_COMMON = cc_common
CC_INFO = CcInfo
