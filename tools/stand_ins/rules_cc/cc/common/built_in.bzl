"""A file cannot both use a built-in name and export it."""

CC_COMMON = cc_common  # buildifier: disable=native-cc-common
CC_INFO = CcInfo  # buildifier: disable=native-cc-info
