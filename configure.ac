# Finds the compiler and the libraries, and writes config.mk for the Makefile.
AC_INIT([convene], [0.1.0])
AC_CONFIG_SRCDIR([src/base/memory.h])
: "${CFLAGS=-O2 -g}"
AC_PROG_CC
PKG_PROG_PKG_CONFIG

PKG_CHECK_MODULES([DEPS], [libmicrohttpd >= 0.9.75 libcurl >= 7.88 jansson >= 2.14 yaml-0.1 >= 0.2.5
                           sqlite3 >= 3.40 libsodium >= 1.0.18 libpcre2-8 >= 10.42 libutf8proc libsystemd
                           libpq >= 14])
AC_CHECK_LIB([ev], [ev_run], [DEPS_LIBS="$DEPS_LIBS -lev"], [AC_MSG_ERROR([libev is required])])
AC_CHECK_LIB([mimalloc], [mi_malloc], [ALLOCATOR_LIBS=-lmimalloc])
AC_SUBST([ALLOCATOR_LIBS])

AC_CONFIG_FILES([config.mk])
AC_OUTPUT
