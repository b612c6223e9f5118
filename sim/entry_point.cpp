// libsystemc leaves sc_main undefined. It is never called: every simulation makes a context of its own.
extern "C" [[gnu::visibility("default")]] int sc_main(int /*argc*/, char** /*argv*/) { return 1; }
