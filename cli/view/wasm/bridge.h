/* What the page and the WebAssembly module call of each other. page/engine.js is the other side. */
#ifndef PICKET_VIEW_BRIDGE_H
#define PICKET_VIEW_BRIDGE_H

#include "script/codec.h"

#define EXPORTED __attribute__((visibility("default")))
#ifdef __wasm__
#define IMPORTED(name) __attribute__((import_name(name)))
#else
#define IMPORTED(name)
#endif

/* From the page: zeroed memory, or NULL. It is never returned; the page drops the instance. */
IMPORTED("view_obtain") void *view_obtain(size_t size);

extern const script_memory view_memory;

/* As the last file or line left it. A run starts from this. */
extern script_header view_header;

#endif
