/* Stands before the C library's header, since a kernel's assert may be followed by a format and its arguments. */
#include_next <assert.h>

#undef assert
#ifdef NDEBUG
#define assert(...) static_cast<void>(0)
#else
#define assert(condition, ...)                                                          \
    ((condition) ? static_cast<void>(0)                                                 \
                 : (::cubesim::ascendc::detail::stop_kernel(#condition, ##__VA_ARGS__), \
                    __assert_fail(#condition, __FILE__, __LINE__, __PRETTY_FUNCTION__)))
#endif
